"""Short threads, large address spaces, many processes and restarted calls, against their own count."""

import json
import os
import re
import signal

import pytest
from support.interpreters import require
from support.product import WORKLOADS, controlled, folded, let_settle, report_of, run
from support.rough import under
from support.sampling import share_of

TOTALS = WORKLOADS / "totals.py"
WALL = ("--mode", "wall")


def own_count(capture, name, program, flags, conditions=()):
    with under(conditions, require(name), TOTALS, program) as child, controlled(capture, [child.pid], flags):
        print(file=child.stdin, flush=True)
        return json.loads(child.stdout.readline())


@pytest.mark.parametrize(("name", "mode"), [("debian", "wall"), ("conda-3.14", "off-cpu")])
def test_a_thread_for_each_request(name, mode, capture):
    own = own_count(capture, name, "thread_per_request", ("--mode", mode))
    assert folded(capture).through("query").total / 1e6 == pytest.approx(own, rel=0.1)


@pytest.mark.parametrize("name", ["debian", "conda-3.13"])
def test_greenlets_that_start_late_in_a_large_address_space(name, capture):
    own = own_count(capture, name, "late_greenlets", (*WALL, "--async"), ["reserved"])
    waited = folded(capture, "--awaiting").where(lambda stack: "burst" in stack[-1] + stack[-2])
    assert waited.total / 1e6 == pytest.approx(own, rel=0.1)


@pytest.mark.full
@pytest.mark.full_speed
def test_tasks_that_come_in_batches(capture):
    own = own_count(capture, "debian", "batches", (*WALL, "--async"), ["rivals"])
    waited = folded(capture, "--awaiting", "--frames", "python")
    found = waited.where(lambda stack: ".first " in str(stack)).total / 1e6
    # All tasks are in one place at once, so each round is one draw.
    rounds = len(set(re.findall(r"([\d.]+): +\d+ wall:$", run("script", capture, "--awaiting").stdout, re.M)))
    whole = 30 * report_of(capture)["duration_ns"] / 1e9
    assert found / whole == share_of(own["first"] / whole, rounds)


@pytest.mark.full
def test_a_task_that_ends_a_quiet_spell(capture):
    own = own_count(capture, "debian", "after_quiet_spells", (*WALL, "--async"))
    text = run("script", capture, "--awaiting", "--focus", "burst").stdout
    bursts, last = [], 0.0
    for at, span in re.findall(r"([\d.]+): +(\d+) wall:$", text, re.M):
        bursts += [[]] if float(at) - last > 0.6 else []
        bursts[-1].append(int(span) / 1e9)
        last = float(at)
    for spans, seconds in zip(bursts, own, strict=True):
        # It began at some time in the first span, so half of that is the most that may be too much.
        assert seconds / 2 < sum(spans) < seconds + spans[0] / 2 + max(spans[1:], default=0), spans


@pytest.mark.full_speed
@pytest.mark.parametrize("count", [pytest.param(500, marks=pytest.mark.full), 150])
@pytest.mark.full
def test_one_task_in_each_of_many_processes(count, capture):
    with under((), require("debian"), TOTALS, "one_task_each", count) as child:
        run("record", "-p", child.pid, "-d", 1.5, "-o", capture, *WALL, "--async")
    report = report_of(capture)
    assert report["awaiting"]["total"] / report["duration_ns"] == pytest.approx(count, rel=0.01)


@pytest.mark.parametrize("name", ["pyenv-3.8", "debian", "conda-3.14"])
def test_a_timed_wait_keeps_its_kind_after_a_stop(name):
    with under((), require(name), TOTALS, "timed_waits") as child:
        let_settle(child.pid)
        child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, child.pid, os.WSTOPPED)
        child.send_signal(signal.SIGCONT)
        let_settle(child.pid)
        (process,) = json.loads(run("dump", "-p", child.pid, "--json").stdout)["processes"]
    found = {thread["name"]: (thread["wait"], thread["peer"]) for thread in process["threads"]}
    assert found == {
        "MainThread": ("pipe", None),
        "lock": ("lock", None),
        "socket": ("socket", f"127.0.0.1:{int(child.greeting)}"),
        "sleep": ("sleep", None),
        "poll": ("poll", None),
    }


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("pyenv-3.8", "sleepers_in_a_storm"),
        *((name, "sleepers") for name in ("debian", "conda-3.13", "conda-3.14t")),
    ],
)
def test_threads_that_go_straight_to_sleep_have_their_names(name, program, capture):
    count = own_count(capture, name, program, WALL)
    asleep = folded(capture, "--threads").through("[sleeping]").where(lambda stack: "wait" in str(stack))
    for number in range(count):
        assert any(f"sleeper-{number}]" in " ".join(stack) for stack in asleep.stacks), number
