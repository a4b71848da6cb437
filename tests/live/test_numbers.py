"""Totals that a sampler can get wrong while every stack is right."""

import json
import os
import re

import pytest
from support.interpreters import require
from support.product import WORKLOADS, folded, functions, let_settle, record, run, started
from support.sampling import samples_of, share_of

RHYTHMS = WORKLOADS / "rhythms.py"
POLLERS = WORKLOADS / "pollers.py"


def report(capture, *flags):
    return json.loads(run("report", capture, "--json", *flags).stdout)


def dumped_threads(pid, *flags):
    return json.loads(run("dump", "-p", pid, "--json", *flags).stdout)["processes"][0]["threads"]


@pytest.mark.parametrize(
    ("hz", "period", "rounds"),
    [
        (100, 0.01, 300),
        pytest.param(99, 2 / 99, 200, marks=pytest.mark.full),
        pytest.param(19, 1 / 19, 160, marks=pytest.mark.full),
    ],
)
@pytest.mark.full
def test_work_in_step_with_the_timer(hz, period, rounds, capture):
    done = record(capture, require("debian").executable, RHYTHMS, "grid", period, rounds, hz=hz)
    profile = folded(capture)
    for function, seconds in json.loads(done.stdout).items():
        assert profile.through(function).total == samples_of(seconds, hz), function


def test_walks_that_outlast_the_period_are_weighed(capture):
    done = record(capture, require("debian").executable, RHYTHMS, "depths", 1200, hz=20000)
    spent, profile = json.loads(done.stdout), folded(capture)
    deep, shallow = (profile.through(name).total / (20000 * spent[name]) for name in ("deep", "shallow"))
    # At this rate a slow host leaves out ticks of any stack, so the upper bound is the program's timer.
    assert 0.8 * shallow <= deep <= 1.2
    assert "repeat a neighbour" in done.stderr
    counters = report(capture)["counters"]
    assert counters["taken"] == counters["stacks"] == profile.total > counters["repeated"] > 0


@pytest.mark.full
def test_dump_favours_no_state():
    """Undisturbed, the program works for a twentieth of its time."""
    with started(require("debian").executable, RHYTHMS, "mostly_idle") as child:
        stacks = [[frame["name"] for frame in dumped_threads(child.pid)[0]["frames"]] for _ in range(40)]
        working = json.loads(child.communicate("\n")[0])
    assert all("mostly_idle" in stack for stack in stacks)
    assert sum("first" in stack for stack in stacks) / len(stacks) == share_of(working, len(stacks))


def test_dump_runs_no_more_threads_than_there_are_cpus():
    program = (
        "import hashlib, os, threading\n"
        "def digest():\n"
        "    while True: hashlib.sha256(bytes(100000)), os.sched_yield()\n"
        "for _ in range(os.cpu_count() + 6): threading.Thread(target=digest).start()\n"
        "print(flush=True)"
    )
    with started(require("debian").executable, "-c", program) as child:
        for _ in range(3):
            threads = dumped_threads(child.pid)
            assert len(threads) == os.cpu_count() + 7
            assert sum(thread["state"] == "running" for thread in threads) <= os.cpu_count()
            assert sum(thread["holds_gil"] for thread in threads) <= 1


@pytest.mark.parametrize("name", ["debian", "conda-3.14"])
@pytest.mark.full
def test_dump_shows_each_task_once(name):
    program = (
        "import asyncio\n"
        "async def churn():\n"
        "    while True: sum(range(20000)), await asyncio.sleep(0)\n"
        "async def main():\n"
        "    tasks = [asyncio.create_task(churn(), name=name) for name in 'abc']\n"
        "    print(flush=True)\n"
        "    await asyncio.sleep(100)\n"
        "asyncio.run(main())"
    )
    with started(require(name).executable, "-c", program) as child:
        for _ in range(4):
            (process,) = json.loads(run("dump", child.pid, "--async", "--json").stdout)["processes"]
            frames = [frame["name"] for frame in process["threads"][0]["frames"]]
            running = [name[6:-1] for name in frames if name.startswith("[task ")][:1]
            assert sorted(running + [task["name"] for task in process["tasks"]]) == ["Task-1", "a", "b", "c"]


@pytest.mark.parametrize("mode", ["cpu", "wall"])
@pytest.mark.full
def test_gil_held_is_time_that_its_holder_ran(mode, capture):
    hz, command = 1999, (require("debian").executable, RHYTHMS, "beside_a_rival", 0.5)
    own = json.loads(record(capture, *command, flags=("--mode", mode), hz=hz).stdout)
    said = re.search(r"GIL held (\d+)%", run("report", capture, "--pid", own["pid"]).stdout)
    assert int(said[1]) / 100 * report(capture)["duration_ns"] / 1e9 * hz == samples_of(own["ran"], hz)


def test_preemption_is_no_function(capture):
    record(
        capture,
        require("debian").executable,
        RHYTHMS,
        "beside_a_rival",
        0.25,
        flags=("--mode", "off-cpu"),
        hz=99,
    )
    assert folded(capture).where(lambda stack: stack[-1] == "[runnable]").total > 100_000
    native = run("report", capture, "--table", "native").stdout.partition("Native and kernel functions")[2]
    assert native
    assert not re.search(r"irqentry|sysvec|exit_to_user", native.split("\n\n")[0])


@pytest.mark.parametrize("flags", [("-d", 20), ("--wait-children",)])
def test_a_daemon_is_followed(flags, capture):
    done = record(capture, require("debian").executable, RHYTHMS, "daemon", 0.7, hz=499, flags=flags)
    assert folded(capture).through("first").total == samples_of(json.loads(done.stdout)["first"], 499)
    assert report(capture)["duration_ns"] < 10e9
    assert "descendants" not in done.stderr


def test_a_daemon_that_is_left_is_mentioned(capture):
    done = record(capture, require("debian").executable, RHYTHMS, "daemon", 1, hz=99)
    assert re.search(r"of its descendants still runs?; add --wait-children", done.stderr)


@pytest.mark.full
def test_thousands_of_sleepers_have_their_names_and_stacks():
    with started(require("debian").executable, POLLERS, 4000, 0) as child:
        let_settle(child.pid)
        threads = dumped_threads(child.pid)
    assert {thread["name"] for thread in threads} == {"MainThread", *(f"poller-{n}" for n in range(4000))}
    for thread in threads:
        frames = [frame["name"] for frame in thread["frames"]]
        assert "work" in frames or thread["name"] == "MainThread"
        assert "[unknown: unwind table not ready]" not in frames


@pytest.mark.full
def test_many_pollers_have_their_stacks(capture):
    with started(require("debian").executable, POLLERS, 500, 0.1) as child:
        # Many wake from their first sleep before it has been read, which alone is 3% of a 1.5 s recording.
        run("record", "-p", child.pid, "--mode", "wall", "-d", 4, "-o", capture)
    folded(capture).expect_share(lambda stack: "poll" in functions(stack), 0.95)


@pytest.mark.full
def test_time_without_a_stack_is_a_warning_in_every_view(capture):
    """While the recorder is stopped, its small ring takes no stack."""
    with started(require("debian").executable, POLLERS, 20, 0.1) as child:
        script = f""""$@" & until [ -e {capture} ]; do sleep 0.01; done
            kill -STOP $!; sleep 1; kill -CONT $!; wait $!"""
        flags = ("--mode", "wall", "--ring-size", 16, "-d", 2, "-o", capture)
        done = run("record", "-p", child.pid, *flags, prefix=("sh", "-c", script, "sh"))
    profile = folded(capture)
    share = 100 * profile.where(lambda stack: "[unknown: not sampled]" in stack).total / profile.total
    assert share > 1
    for text in (done.stderr, run("report", capture).stdout, run("export", capture, "-f", "svg").stderr):
        assert float(re.search(r"([\d.]+)% of the recorded time has no stack", text)[1]) == pytest.approx(
            share, abs=0.1
        )


def test_a_walk_that_the_scheduler_cannot_wait_for_is_finished_later(capture):
    """Each of 900 different functions takes several reads, too many for one context switch."""
    chain = "".join(f"def f{n}(): f{n + 1}()\n" for n in range(900))
    program = f"import time\n{chain}def f900():\n print(flush=True)\n while True: time.sleep(0.2)\nf0()"
    with started(require("debian").executable, "-c", program) as child:
        run("record", "-p", child.pid, "--mode", "off-cpu", "-d", 1, "-o", capture)
    whole = ["<module>", *(f"f{n}" for n in range(901))]
    profile = folded(capture, "--frames", "python")
    profile.expect_exact(lambda stack: functions(stack) == whole, marked=0.25)
    assert report(capture)["counters"]["cut.too_deep"] > 0


def test_threads_beyond_exec_leave_no_entry(capture):
    """A thread that calls exec takes its leader's id. Its time must not go on under the old one."""
    program = (
        "import os, threading, time\n"
        "def leave(): time.sleep(0.1), os.execv('/bin/sleep', ['sleep', '1'])\n"
        "threading.Thread(target=leave, name='leaver').start()"
    )
    record(capture, require("debian").executable, "-c", program, hz=499, flags=("--mode", "wall"))
    assert 0.9 < folded(capture).total / (report(capture)["duration_ns"] / 1000) < 1.3
