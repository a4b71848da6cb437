"""Under each condition of production: no harm, no false frame, whole totals, and a prompt end.

Every flag is on at once, so each pair of flags meets in each mode. A new feature adds its flag here, and its
own count to tests/workloads/service.py.
"""

import itertools
import json
import re
import subprocess

import pytest
from support.interpreters import require
from support.product import (
    WORKLOADS,
    controlled,
    folded,
    is_whole,
    names,
    python_frames,
    record,
    report_of,
    run,
)
from support.rough import CONDITIONS, command_under, under, unharmed
from support.sampling import margin, samples_of

SERVICE = WORKLOADS / "service.py"
HZ = 499
ROUNDS = 30
GETPPID = "syscalls:sys_enter_getppid"
EVERYTHING = ("--async", "--classes", "--source", "--native-lines")
FLAGS = {
    "plain": (),
    "cpu": (*EVERYTHING, "-e", f"cpu-clock,{GETPPID},page-faults", "-c", 1),
    "wall": (*EVERYTHING, "--mode", "wall", "--wakers", "-e", GETPPID, "-c", 1),
    "off-cpu": (*EVERYTHING, "--mode", "off-cpu", "--wakers", "--memory-limit", "64M"),
    "gil-wait": (*EVERYTHING, "--mode", "gil-wait"),
}
BUILDS = ["conda-3.9", "conda-3.13", "conda-3.14", "pyenv-3.10", "conda-3.15", "conda-3.12", "conda-3.14t"]
NOT_SAMPLED = "[unknown: not sampled]"


@pytest.fixture(scope="module")
def idle_server():
    with under(("forked", "reserved", "deep"), require("debian"), WORKLOADS / "prefork.py", 500) as child:
        yield child.pid


def expect_no_false_frame(profile, calls):
    """A function of the service stands directly beneath a line that Python has seen to call it."""

    def existed(stack):
        for outer, inner in itertools.pairwise(stack):
            pair = python_frames((outer, inner))
            if len(pair) == 2 and pair[1][1] == str(SERVICE):
                (caller, _, line), (callee, _, _) = pair
                call = [caller.split(".")[-1], line, callee.split(".")[-1]]
                if call not in calls and callee not in ("<module>", "note_call"):
                    return False
        return not any(frame.startswith("__init__ (__init__") for frame in stack)

    profile.expect_always(existed, at_least=1)


def spent_in(profile, function):
    """What a thread or task itself did there, and not what it woke or kept waiting."""

    def is_its_own(stack):
        own = itertools.takewhile(lambda name: name not in ("[woken by]", "[GIL held by]"), names(stack))
        return function in own

    return profile.where(is_its_own).total


def expect_whole_totals(capture, mode, own):
    if mode in ("plain", "cpu", "wall"):
        running = spent_in(folded(capture, "--mode", "cpu"), "compute")
        assert running == samples_of(own["compute_cpu"], HZ)
    if mode in ("cpu", "wall"):
        calls = folded(capture, "--event", GETPPID)
        missed = report_of(capture)["counters"].get("collisions", 0)
        assert own["ask"] - missed <= spent_in(calls, "ask") <= own["ask"]
    if mode in ("wall", "off-cpu"):
        threads = folded(capture, "--no-awaiting", "--pid", own["pid"])
        unknown = threads.through(NOT_SAMPLED).total / 1e6
        # Where not every wait is walked, each that is stands for several.
        slack = own["query"] * margin(10 * ROUNDS) / (10 * ROUNDS)
        assert own["query"] - unknown - slack <= spent_in(threads, "query") / 1e6 <= own["query"] + slack
        awaiting = folded(capture, "--awaiting", "--pid", own["pid"])
        # The start and the end of a wait are each known to one round, and a round stands for all ten tasks.
        rounds = run("script", capture, "--awaiting", "--focus", "fetch").stdout
        spans = [int(span) / 1e9 for span in re.findall(r"(\d+) [\w-]+:$", rounds, re.M)]
        if spans:
            assert spent_in(awaiting, "fetch") / 1e6 == pytest.approx(
                own["fetch"], rel=0.1, abs=2 * max(spans)
            )
        else:
            # Among hundreds of processes, rounds are seconds apart and may all miss it. That must be said.
            counters = report_of(capture)["counters"]
            assert counters["awaits.late_ns"] > counters["awaits.time_ns"] / 2


def expect_true(capture, mode, own):
    assert "signals" not in own
    for event in ((), ("--event", GETPPID)) if mode in ("cpu", "wall") else ((),):
        profile = folded(capture, "--frames", "python", "--pid", own["pid"], *event)
        expect_no_false_frame(profile, own["calls"])
    if mode != "gil-wait":
        profile.through("compute").expect_share(is_whole, 0.9, at_least=0)
    expect_whole_totals(capture, mode, own)


MOST = ("deep", "forked", "reserved", "churn", "rivals", "stops")
CASES = [
    *(
        pytest.param("debian", MOST, mode, marks=() if mode in ("plain", "wall") else pytest.mark.full)
        for mode in FLAGS
    ),
    *(
        (name, (condition,), mode)
        for (condition, mode), name in zip(
            itertools.product(CONDITIONS, ("cpu", "wall")), itertools.cycle(BUILDS)
        )
    ),
    *(("conda-3.13", CONDITIONS, mode) for mode in ("wall", "off-cpu", "gil-wait")),
]


@pytest.mark.parametrize(
    ("name", "conditions", "mode"), CASES, ids=lambda value: "+".join(value) if type(value) is tuple else None
)
def test_attached(name, conditions, mode, idle_server, capture):
    with (
        under(conditions, require(name), SERVICE, ROUNDS) as child,
        unharmed(idle_server),
        controlled(capture, (child.pid, idle_server), ("-F", HZ, *FLAGS[mode])),
    ):
        print(file=child.stdin, flush=True)
        own = json.loads(child.stdout.readline())
    expect_true(capture, mode, own)


@pytest.mark.full
def test_launched_long_before(capture):
    command = command_under(("aged", "deep", "churn"), require("conda-3.14"), SERVICE, ROUNDS)
    done = record(capture, *command, hz=HZ, flags=FLAGS["wall"], stdin=subprocess.DEVNULL)
    first, own = map(json.loads, done.stdout.splitlines())
    counts = ("compute_cpu", "ask", "query", "fetch")
    expect_true(capture, "wall", own | {key: own[key] + first[key] for key in counts})
    assert report_of(capture)["counters"]["proven"]
