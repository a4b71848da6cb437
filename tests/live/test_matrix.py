"""Every interpreter, against its own sys._getframe."""

import json
import re

import pytest
from support.interpreters import EXPECTED, require
from support.product import (
    NO_UNWIND_INFO,
    WORKLOADS,
    folded,
    functions,
    let_settle,
    names,
    only,
    python_frames,
    record,
    record_running,
    report_of,
    run,
    started,
    witnessed,
)
from support.rough import under

ORDER = ["outermost", "c_outer", "c_inner", "produce", "innermost", "c_recurse", "c_leaf"]


@pytest.mark.parametrize("words", [(), ("thread", "release")], ids=["main", "thread-without-gil"])
@pytest.mark.parametrize("name", EXPECTED)
def test_known_place(name, words, environment, capture):
    python = require(name)
    done = record(capture, python.executable, WORKLOADS / "known_place.py", *words, env=environment(python))
    expected = witnessed(done.stdout)

    # The warm-up passes through the same place, so it counts too.
    profile = folded(capture, "--frames", "all").through("c_leaf")
    profile.expect_exact(
        lambda stack: (
            python_frames(stack) == expected
            and only(stack, ORDER) == ORDER
            and not any("_EvalFrame" in frame for frame in names(stack))
        ),
        at_least=300,
        # This musl is built without CFI, and not every function's prologue makes up for that.
        despite=(NO_UNWIND_INFO,) if name.startswith("musl") else (),
    )

    holding = folded(capture, "--gil").through("c_leaf").total
    assert holding == (0 if words or python.free_threaded else profile.total)
    if words:
        assert folded(capture, "--thread", "the worker").through("c_leaf").total >= 0.9 * profile.total


# Those whose count of code objects can be found.
COUNTING = [name for name in EXPECTED if re.search(r"-3\.1[2-9]$", name)]


@pytest.mark.parametrize("name", EXPECTED)
def test_known_place_attached_and_deep(name, environment, capture):
    python = require(name)
    with under(["deep"], python, WORKLOADS / "known_place.py", "forever", env=environment(python)) as child:
        # On each CPU that it comes to, code is presumed only after a quarter of a second.
        record_running(capture, child.pid, 1.2)
    expected = witnessed(child.greeting)
    assert len(expected) > 100
    profile = folded(capture, "--frames", "all")
    profile.expect_exact(
        lambda stack: python_frames(stack) == expected and only(stack, ORDER) == ORDER,
        at_least=300,
        despite=(NO_UNWIND_INFO,) if name.startswith("musl") else (),
    )
    # Enough of them had frames whose code BPF did not read again.
    counters = report_of(capture)["counters"]
    assert counters["proven" if name in COUNTING else "presumed"] >= 100


@pytest.mark.parametrize("named", [False, pytest.param(True, marks=pytest.mark.debug_files)])
def test_debians_static_functions_are_named_only_by_its_debug_files(named, capture):
    require("debian-dbg")
    record(capture, require("debian").executable, WORKLOADS / "busy.py", "working", 0.2)
    profile = folded(capture).through("working")
    profile.expect_exact(lambda stack: functions(stack) == ["<module>", "working"])
    assert bool(profile.through("builtin_sum").total) == named


@pytest.mark.parametrize("name", EXPECTED)
def test_ps_and_dump_of_a_blocked_thread(name):
    python = require(name)
    with started(python.executable, WORKLOADS / "waiting.py", "blocked") as child:
        let_settle(child.pid)
        (row,) = [row for row in json.loads(run("ps", "--json").stdout) if row["pid"] == child.pid]
        (process,) = json.loads(run("dump", "-p", child.pid, "--json", "--frames", "python").stdout)[
            "processes"
        ]

    assert row["version"] == ".".join(map(str, python.version))
    assert (row["status"], row["free_threaded"], row["debug"]) == (
        "ready",
        python.free_threaded,
        python.debug,
    )
    threads = {thread["name"]: thread for thread in process["threads"]}
    assert set(threads) == {"MainThread", "stuck"}
    assert threads["stuck"]["state"] == "sleeping"
    assert threads["stuck"]["frames"][0]["line"] == int(child.greeting)


@pytest.mark.parametrize(
    "name", ["pyenv-3.6", "pyenv-3.9", "pyenv-3.10", "debian", "conda-3.13", "conda-3.14t"]
)
@pytest.mark.parametrize("shape", ["foreign_names", "long_function"])
def test_names_and_lines_of_any_kind(name, shape, environment, capture):
    python = require(name)
    done = record(capture, python.executable, WORKLOADS / "shapes.py", shape, hz=999, env=environment(python))
    folded(capture).through("c_leaf").expect_exact(
        lambda stack: python_frames(stack) == witnessed(done.stdout)
    )


@pytest.mark.parametrize("name", ["pyenv-2.7", "pyenv-3.9", "debian", "conda-3.13"])
def test_code_born_at_a_dead_ones_address(name, environment, capture):
    python = require(name)
    record(capture, python.executable, WORKLOADS / "shapes.py", "reborn", env=environment(python))

    def is_right(stack):
        (caller, _, _), (function, file, line) = python_frames(stack)[-2:]
        number = int(function.removeprefix("made_"))
        return (caller.split(".")[-1], file, line) == (
            ("even", "odd")[number % 2],
            f"/made/{number:04}.py",
            number % 3 + 2,
        )

    profile = folded(capture).through("c_leaf")
    profile.expect_exact(is_right, at_least=2000)
    assert len({python_frames(stack)[-1] for stack in profile.stacks}) > 650


@pytest.mark.parametrize("name", ["pyenv-3.9", "pyenv-3.11", "conda-3.12", "conda-3.13", "conda-3.15"])
def test_sub_interpreter(name, capture):
    record(capture, require(name).executable, WORKLOADS / "nested.py", hz=1999)
    profile = folded(capture)
    for work in ("libcrypto", "builtin_sum"):
        inside = profile.where(
            lambda stack, work=work: work in ";".join(stack) and "<frozen" not in ";".join(stack)
        )
        inside.expect_exact(lambda stack: "in_sub_interpreter" in names(stack), marked=0.03, at_least=30)
