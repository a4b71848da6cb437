"""What a wait is for, how many there were, and who ended it."""

import json
import re
import subprocess
import time
from collections import Counter

import pytest
from support.interpreters import require
from support.product import ROOT, folded, functions, names, record, run, started
from support.sampling import Steal
from support.waits import CAUSES, expected_waits

WALL = ("--mode", "wall")


def report(capture, *flags):
    return json.loads(run("report", capture, "--json", *flags).stdout)


def longest_waits(capture):
    rows = reversed(report(capture, "--show-idle")["waits"])
    return {row["name"]: (row["wait"], row["peer"]) for row in rows if row["name"].startswith("on_")}


@pytest.mark.parametrize("name", ["pyenv-3.8", "debian", "conda-3.13"])
def test_waits_that_began_before_the_recording(name, capture, tmp_path):
    path = tmp_path / "db.sock"
    with started(require(name).executable, CAUSES, "kinds", path) as child:
        run("record", "-p", child.pid, "--mode", "off-cpu", "-d", 0.3, "-o", capture)
    assert longest_waits(capture) == expected_waits(json.loads(child.greeting)["port"], path)


@pytest.mark.parametrize("name", ["pyenv-3.8", "debian", "conda-3.13"])
def test_waits_that_begin_during_the_recording(name, capture, tmp_path):
    path = tmp_path / "db.sock"
    command = (require(name).executable, CAUSES, "kinds", path)
    done = record(capture, *command, hz=99, flags=WALL, stdin=subprocess.DEVNULL)
    assert longest_waits(capture) == expected_waits(json.loads(done.stdout)["port"], path)


def test_dump_says_what_each_thread_waits_for_and_since_when(tmp_path):
    path = tmp_path / "db.sock"
    with started(require("debian").executable, CAUSES, "kinds", path) as child:
        own = json.loads(child.greeting)
        time.sleep(1)
        least = time.time() - own["since"]
        (process,) = json.loads(run("dump", "-p", child.pid, "--no-children", "--json").stdout)["processes"]
        most = time.time() - own["began"]
        text = run("dump", "-p", child.pid).stdout
    threads = [thread for thread in process["threads"] if thread["name"].startswith("on_")]
    found = {thread["name"]: (thread["wait"], thread["peer"]) for thread in threads}
    assert found == expected_waits(own["port"], path)
    for thread in threads:
        assert least - 0.1 <= thread["waited_ns"] / 1e9 <= most + 0.1, thread["name"]
    assert re.search(r'"on_lock": sleeping for [\d.]+ s \(lock\)', text)


def test_a_wait_for_the_disk(capture):
    command = (require("debian").executable, CAUSES, "flush_to_disk", ROOT / "build")
    if int(record(capture, *command, hz=99, flags=WALL).stdout) < 20:
        pytest.skip("fsync does not block on the checkout's file system")
    assert "disk" in {row["wait"] for row in report(capture)["waits"] if row["name"] == "flush_to_disk"}


def test_a_loop_of_queries_is_counted_with_its_server(capture):
    done = record(capture, require("debian").executable, CAUSES, "queries", hz=99, flags=WALL)
    own = json.loads(done.stdout)
    rows = [row for row in report(capture)["waits"] if row["name"] == "one_query" and row["wait"] == "socket"]
    assert {row["peer"] for row in rows} == {f"127.0.0.1:{own['port']}"}
    assert sum(row["count"] for row in rows) == pytest.approx(own["waited"], rel=0.05)
    assert f"socket 127.0.0.1:{own['port']}" in run("report", capture, "--table", "waits").stdout


@pytest.mark.parametrize("how", ["poll", "select"])
@pytest.mark.full
def test_a_query_that_wakes_to_poll_is_one_wait(how, capture):
    record(capture, require("debian").executable, CAUSES, "long_queries", how, hz=99, flags=WALL)
    found = report(capture)
    assert [row["count"] for row in found["waits"] if row["wait"] == "socket"] == [2]
    assert [stall["duration_ns"] > 3e8 for stall in found["stalls"] if stall["wait"] == "socket"] == [
        True
    ] * 2


@pytest.mark.parametrize(
    ("name", "kind"), [("pyenv-3.8", "threads"), ("conda-3.14t", "threads"), ("debian", "processes")]
)
def test_waiting_for_a_lock_is_charged_to_its_holder(name, kind, capture):
    done = record(
        capture, require(name).executable, CAUSES, "holders", kind, hz=99, flags=(*WALL, "--wakers")
    )
    own, charged = json.loads(done.stdout), Counter()
    waited = own["waited"]
    for stack, value in folded(capture).stacks.items():
        if "[woken by]" in stack and "want_lock" in functions(stack[: stack.index("[woken by]")]):
            waker = stack[stack.index("[woken by]") + 1 :]
            assert waker[0].startswith("[process ") == (kind == "processes")
            charged.update({holder: value / 1e6 for holder in waited if holder in functions(waker)})
    for holder, seconds in waited.items():
        asleep = seconds - own["awake"][holder] - Steal.seconds()
        assert 0.95 * asleep <= charged[holder] <= 1.02 * seconds, holder
    found = report(capture)
    assert [row["name"] for row in found["wakers"][:2]] == ["hold_long", "hold_briefly"]
    mine = {row["name"]: row["charged"] / 1e9 for row in found["mine"]["functions"]}
    assert mine["want_lock"] == pytest.approx(sum(waited.values()), rel=0.05)


def test_a_reply_over_loopback_names_the_server(capture):
    record(capture, require("debian").executable, CAUSES, "queries", hz=99, flags=(*WALL, "--wakers"))
    woken = folded(capture).through("[woken by]")
    asked = woken.where(lambda stack: "one_query" in names(stack[: stack.index("[woken by]")]))
    asked.expect_share(lambda stack: "database" in names(stack[stack.index("[woken by]") :]), 0.9)


def test_a_timer_is_not_put_down_to_the_thread_that_it_interrupts(capture):
    command = ("taskset", "-c", "0", require("debian").executable, CAUSES, "timers")
    record(capture, *command, hz=99, flags=(*WALL, "--wakers"))
    dozing = folded(capture).through("doze").through("[sleeping]")
    dozing.expect_always(lambda stack: "[woken by]" not in stack, at_least=200_000)


def test_wakers_need_a_mode_with_waits():
    done = run("record", "--wakers", "-p", 1, check=False)
    assert done.returncode == 2
    assert "--mode wall" in done.stderr
