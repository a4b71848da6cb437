"""Wall time, the GIL, the collector, asyncio tasks and dump."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.interpreters import EXPECTED, require, require_tool
from support.product import (
    WORKLOADS,
    folded,
    let_run,
    let_settle,
    names,
    only,
    python_frames,
    record,
    run,
    started,
    until,
)
from support.sampling import expect_shares

WAITING = WORKLOADS / "waiting.py"


def function_time(profile, function):
    return (
        profile.where(
            lambda stack: any(frame[0].split(".")[-1] == function for frame in python_frames(stack))
        ).total
        / 1e6
    )


@pytest.mark.parametrize(
    ("name", "program", "points"),
    [
        *((name, "mixture", 1) for name in ("pyenv-3.8", "debian", "conda-3.13", "conda-3.15")),
        ("debian", "rapid", 3),
    ],
)
def test_wall_time_matches_the_programs_own_clock(name, program, points, capture):
    done = record(capture, require(name).executable, WAITING, program, hz=499, flags=("--mode", "wall"))
    spent, profile = json.loads(done.stdout), folded(capture)
    for function, seconds in spent.items():
        assert function_time(profile, function) == pytest.approx(
            seconds, abs=points / 100 * sum(spent.values())
        ), function


@pytest.mark.parametrize("mode", ["wall", "off-cpu"])
def test_thread_blocked_from_start_to_end(mode, capture):
    with started(require("debian").executable, WAITING, "blocked") as child:
        let_settle(child.pid)
        run("record", "-p", child.pid, "--mode", mode, "-d", 1.3, "-o", capture)
    profile = folded(capture, "--thread", "stuck")
    assert profile.total == pytest.approx(
        json.loads(run("report", capture, "--json").stdout)["duration_ns"] / 1000, rel=0.001
    )
    profile.expect_exact(lambda stack: python_frames(stack)[-1][2] == int(child.greeting), marked=0)
    profile.expect_exact(
        lambda stack: stack[-1] == "[sleeping]" and any("pipe_read_[k]" in frame for frame in stack), marked=0
    )


def test_each_threads_total_is_the_elapsed_time_and_runnable_is_apart(capture):
    with started(
        "taskset", "-c", "0", require("debian").executable, WORKLOADS / "programs.py", "threads"
    ) as child:
        run("record", "-p", child.pid, "--mode", "wall", "-d", 1.5, "-o", capture)
    elapsed = json.loads(run("report", capture, "--json").stdout)["duration_ns"] / 1000
    profile = folded(capture, "--threads")
    threads = {stack[0] for stack in profile.stacks}
    assert len(threads) == 5
    for thread in threads:
        assert profile.where(lambda stack, thread=thread: stack[0] == thread).total == pytest.approx(
            elapsed, rel=0.002
        )
    # Four busy threads share one CPU.
    assert profile.through("[runnable]").total > elapsed


@pytest.mark.parametrize("name", ["pyenv-3.7", "debian", "pyenv-3.12", "conda-3.15"])
def test_gil_wait_is_charged_to_the_holder(name, capture):
    done = run(
        "record", "--mode", "gil-wait", "-o", capture, "--", require(name).executable, WAITING, "contention"
    )
    waker = folded(capture).where(lambda stack: "waker" in ";".join(stack[: stack.index("[GIL held by]")]))
    waker.expect_share(
        lambda stack: any(name.endswith("hog") for name in names(stack[stack.index("[GIL held by]") :])),
        share=0.95,
    )
    # Some of the waker's waits for a CPU follow its sleep, and are no wait for the GIL.
    own = json.loads(done.stdout)
    assert 0.9 * (own["late"] - own["queued"]) < waker.total / 1e6 < 1.1 * own["late"]
    assert "hog" in run("report", capture).stdout


@pytest.mark.full
def test_gil_wait_without_a_gil(capture):
    with started(require("conda-3.14t").executable, WORKLOADS / "busy.py", "working", 100) as child:
        assert (
            "GIL is off"
            in run("record", "--mode", "gil-wait", "-p", child.pid, "-d", 0.1, "-o", capture).stderr
        )


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize(
    "name", ["conda-3.8", "conda-3.11", "conda-3.12", "conda-3.13", "conda-3.14", "conda-3.14t", "conda-3.15"]
)
def test_gc_share(name, stripped, tmp_path, capture):
    python = require(name)
    copy = shutil.copy(python.executable, tmp_path / "python")
    if stripped:
        subprocess.run(["strip", copy], check=True)
    done = record(
        capture,
        copy,
        WAITING,
        "garbage",
        hz=9999,
        env={**os.environ, "PYTHONHOME": str(python.executable.parents[1])},
    )
    profile = folded(capture, "--frames", "python").where(lambda stack: "garbage" in names(stack))
    profile.through("[gc]").expect_exact(
        lambda stack: names(stack)[names(stack).index("[gc]") - 1].endswith("allocates"),
        marked=0.01,
        at_least=30,
    )
    assert profile.through("[gc]").total / profile.total == pytest.approx(json.loads(done.stdout), abs=0.03)


@pytest.mark.parametrize("name", ["conda-3.14", "conda-3.14t", "conda-3.15"])
def test_task_time_appears_under_its_handler(name, capture):
    done = record(capture, require(name).executable, WORKLOADS / "tasks.py", flags=("--async",))
    order = ["handler", "[task child]", "fan_out", "crunch"]
    profile = folded(capture).through("crunch")
    profile.expect_exact(lambda stack: only(stack, ["[task]", *order])[:2] == ["[task]", "handler"])
    profile.expect_exact(lambda stack: only(stack, order) == order)
    named = profile.through("[task named]").total
    expect_shares({"named": named, "other": profile.total - named}, json.loads(done.stdout), at_least=1500)


@pytest.mark.full
def test_async_on_an_older_version(capture):
    program = "import asyncio\nasync def crunch(): sum(range(9000000))\nasyncio.run(crunch())"
    done = record(capture, require("pyenv-3.7").executable, "-c", program, flags=("--async",))
    assert done.stderr.count("--async needs Python 3.8") == 1
    assert folded(capture).through("crunch").total > 100


@pytest.mark.full
def test_dump_lists_suspended_tasks():
    with started(require("conda-3.14").executable, WORKLOADS / "tasks.py", "park") as child:
        let_settle(child.pid)
        (process,) = json.loads(run("dump", "-p", child.pid, "--async", "--json").stdout)["processes"]
    tasks = {task["name"]: [frame["name"] for frame in task["frames"]] for task in process["tasks"]}
    assert set(tasks) == {"Task-1", "child"}
    assert tasks["child"][:3] == ["sleep", "parked", "[task child]"] and "handler" in tasks["child"]


def dumped_threads(pid):
    (process,) = json.loads(run("dump", "-p", pid, "--json", "--frames", "python").stdout)["processes"]
    return {thread["name"]: thread for thread in process["threads"]}


# 2.7 has no faulthandler; test_matrix.py dumps it.
@pytest.mark.parametrize("name", [name for name in EXPECTED if name != "pyenv-2.7"])
def test_dump_of_a_deadlock_agrees_with_faulthandler(name, tmp_path):
    with started(require(name).executable, WAITING, "deadlock", tmp_path / "traceback") as child:
        threads = dumped_threads(child.pid)
    for function in ("forward", "backward"):
        expected = int(re.search(rf"line (\d+) in {function}", (tmp_path / "traceback").read_text())[1])
        innermost = threads[function]["frames"][0]
        assert (innermost["name"].split(".")[-1], innermost["line"]) == (function, expected)


@pytest.mark.parametrize("how", ["stopped", "traced"])
def test_dump_of_a_process_that_is_not_free_to_run(how):
    with started(require("debian").executable, WAITING, "blocked") as child:
        let_settle(child.pid)
        if how == "stopped":
            child.send_signal(signal.SIGSTOP)
            thread = dumped_threads(child.pid)["stuck"]
        else:
            with subprocess.Popen(
                [require_tool("strace"), "-f", "-o/dev/null", "-p", str(child.pid)], stderr=subprocess.PIPE
            ) as tracer:
                assert b"attached" in tracer.stderr.readline()
                thread = dumped_threads(child.pid)["stuck"]
                tracer.terminate()
    assert thread["frames"][0]["line"] == int(child.greeting)
    assert thread["state"] == ("stopped" if how == "stopped" else "sleeping")


def test_dump_names_the_gils_holder_and_waiter():
    with started(require("debian").executable, WAITING, "starved") as child:
        let_run(child.pid, 0.05)
        place = Path(f"/proc/{child.pid}/task/{int(child.greeting)}/wchan")
        until(lambda: "futex" in place.read_text(), "the wait for the GIL")
        threads = dumped_threads(child.pid)
    assert {name: (thread["holds_gil"], thread["waits_for_gil"]) for name, thread in threads.items()} == {
        "MainThread": (True, False),
        "waiter": (False, True),
    }
