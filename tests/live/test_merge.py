"""The order of frames, where it is hard to get right."""

import platform
from functools import partial

import pytest
from support.interpreters import require
from support.product import (
    CHAIN_BROKEN,
    NO_UNWIND_INFO,
    TABLE_NOT_READY,
    TRUNCATED,
    WORKLOADS,
    controlled,
    folded,
    functions,
    let_settle,
    names,
    only,
    python_frames,
    record,
    record_running,
    record_while_stopped,
    report_of,
    started,
    witnessed,
)

MAIN = ["debian", "pyenv-3.12", "conda-3.13"]
SHAPES = WORKLOADS / "shapes.py"


def caller(stack, name):
    return names(stack)[names(stack).index(name) - 1]


@pytest.mark.parametrize("altstack", [False, True])
@pytest.mark.parametrize("name", MAIN)
def test_under_a_signal_handler(name, altstack, environment, capture):
    python = require(name)
    variables = {**environment(python), **({"ALTSTACK": "1"} if altstack else {})}
    with started(
        python.executable, WORKLOADS / "known_place.py", "signal", "forever", env=variables
    ) as child:
        record_running(capture, child.pid, 0.6, hz=4999)
    order = ["outermost", "c_raiser", "c_handler", "c_outer", "c_inner", "innermost", "c_leaf"]
    profile = folded(capture)
    profile.expect_exact(
        lambda stack: python_frames(stack) == witnessed(child.greeting), despite=(TABLE_NOT_READY,)
    )
    # Until the extension's table is ready, a copy of the handler's own stack cannot reach past the handler.
    profile = profile.where(lambda stack: not (altstack and TABLE_NOT_READY in stack))
    profile.expect_exact(lambda stack: only(stack, order) == order)


def test_a_ring_of_stack_copies_that_takes_several_drains(environment, capture):
    python = require("debian")
    with started(python.executable, SHAPES, "on_request", env=environment(python)) as child:
        expected = witnessed(record_while_stopped(capture, child, ("-F", 4999)))
    assert "lost" not in report_of(capture)["counters"]
    # A drain of 4 MiB holds fewer than 1,000 copies.
    folded(capture).through("c_leaf").expect_exact(
        lambda stack: python_frames(stack) == expected and names(stack).count("c_recurse") == 6, at_least=1000
    )


@pytest.mark.parametrize("name", [*MAIN, "conda-3.9", "pyenv-3.10", "conda-3.15"])
def test_no_chain_that_never_existed(name, environment, capture):
    python = require(name)
    with (
        started(python.executable, SHAPES, "alternate", env=environment(python)) as child,
        controlled(capture, [child.pid], ("-F", 9999)),
    ):
        print(file=child.stdin, flush=True)
        assert child.wait() == 0
    chains = [["left", "left_generator", "left_leaf"], ["right", "c_outer", "c_inner", "right_leaf"]]

    def seen(stack):
        return only(
            tuple(frame.replace("alternate.<locals>.", "") for frame in stack), [*chains[0], *chains[1]]
        )

    def existed(stack):
        return any(seen(stack) == chain[: len(seen(stack))] for chain in chains)

    profile = folded(capture)
    profile.expect_exact(existed, marked=0.005, at_least=10000)
    callers = ["<module>", "alternate", "repeat_for", "<lambda>"]
    profile.where(seen).expect_exact(
        lambda stack: [name.split(".")[-1] for name in functions(stack)[:4]] == callers, marked=0.01
    )
    assert profile.where(lambda stack: "repeat_for" in names(stack)).total >= 10000
    assert all(profile.where(lambda stack, leaf=chain[-1]: leaf in stack[-1]).total for chain in chains)


@pytest.mark.parametrize("name", ["debian", "pyenv-3.11", "pyenv-3.12", "conda-3.12", "conda-3.14"])
@pytest.mark.full
def test_a_call_caught_before_it_is_linked(name, capture):
    callees = {
        "by_libc": ["compare"],
        "by_builtins": ["key"],
        "by_sum": ["generate"],
        "by_loop": ["generate"],
        "by_slots": ["Thing.__init__", "Thing.__add__"],
    }
    chains = {(caller, callee) for caller in callees for callee in callees[caller]}
    existed = {("<module>", "main", *chain[:depth]) for chain in chains for depth in range(3)}
    with started(require(name).executable, WORKLOADS / "callbacks.py") as child:
        record_running(capture, child.pid, 1.5, hz=9999)
    # The workload is nothing but calls, and a few that cannot be mended are marked as unknown.
    folded(capture, "--frames", "python").expect_exact(
        lambda stack: tuple(names(stack)) in existed, marked=0.005, at_least=5000
    )


@pytest.mark.parametrize("name", ["debian", "conda-3.13", "pyenv-3.9"])
@pytest.mark.full
def test_depth(name, environment, capture):
    python = require(name)

    def stacks(python_depth, native_depth):
        with (
            started(
                python.executable, SHAPES, "deep", python_depth, native_depth, env=environment(python)
            ) as child,
            controlled(capture, [child.pid], ("-F", 999)) as recorder,
        ):
            print(file=child.stdin, flush=True)
            assert child.stdout.readline()
            let_settle(recorder.pid)
            print(file=child.stdin, flush=True)
            printed = child.stdout.readline()
            assert child.stdout.readline()
        return folded(capture).through("descend").through("c_leaf"), witnessed(printed)

    limits = {"at_least": 50, "despite": (TRUNCATED,)}
    deep, expected = stacks(1100, 600)
    deep.expect_exact(
        lambda stack: python_frames(stack) == expected and names(stack).count("c_recurse") == 601, **limits
    )
    # Before 3.11 each Python call takes several native frames.
    deep.expect_exact(lambda stack: (TRUNCATED in stack) == (python.version < (3, 11)), **limits)

    too_deep, expected = stacks(3000, 0)
    too_deep.expect_exact(
        lambda stack: stack[0] == TRUNCATED and python_frames(stack)[-1024:] == expected[-1024:], **limits
    )

    too_deep, expected = stacks(3, 2000)
    too_deep.expect_exact(lambda stack: python_frames(stack) == expected, **limits)
    too_deep.expect_exact(
        lambda stack: names(stack)[len(expected) :][:2] == [TRUNCATED, "c_recurse"], **limits
    )


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the assembly is for x86-64")
@pytest.mark.parametrize("name", ["debian", "pyenv-3.9"])
def test_missing_or_wrong_cfi_costs_no_python_frame(name, environment, capture):
    python = require(name)
    record(capture, python.executable, SHAPES, "assembly", env=environment(python))
    profile = folded(capture)
    cut = profile.through("asm_opaque")
    expect = partial(cut.expect_exact, despite=(NO_UNWIND_INFO,))
    expect(lambda stack: len(python_frames(stack)) == 3 and "c_leaf" not in names(stack))
    # At a function's last instruction, the return address is on top after all.
    expect(lambda stack: caller(stack, "asm_opaque") in (NO_UNWIND_INFO, "c_assembly"))
    if python.version >= (3, 10):
        expect(lambda stack: "c_outer" in names(stack))
    cut.expect_share(lambda stack: NO_UNWIND_INFO in stack, 0.99)
    for leaf in ("asm_bare", "asm_lying", "asm_framed", "asm_aligned"):
        profile.through(leaf).expect_exact(
            lambda stack, leaf=leaf: caller(stack, leaf) == "c_assembly" and "c_outer" in names(stack),
            marked=0.01,
        )


@pytest.mark.parametrize("name", ["conda-3.9", *MAIN])
def test_code_that_is_not_in_memory_is_marked(name, environment, capture):
    python = require(name)
    done = record(capture, python.executable, SHAPES, "hidden", env=environment(python))
    profile = folded(capture).through("spin_hiding").through("c_leaf")
    marker = "[unknown: Python frames unreadable]"
    profile.expect_exact(lambda stack: marker in stack and not python_frames(stack), despite=(marker,))
    assert "python frames unreadable" in done.stderr


@pytest.mark.parametrize("name", ["debian", "conda-3.9", "conda-3.13"])
def test_greenlet(name, environment, capture):
    python = require(name)
    done = record(capture, python.executable, SHAPES, "green", env=environment(python))
    expected = witnessed(done.stdout)
    order = [expected[0][0], "c_inner", expected[1][0], "c_leaf"]
    profile = folded(capture).through("c_leaf")
    profile.expect_exact(lambda stack: python_frames(stack) == expected and only(stack, order) == order)
    profile.expect_exact(lambda stack: stack[0] == "[greenlet]")


@pytest.mark.parametrize("how", ["throw", "cancel"])
@pytest.mark.parametrize(
    "name", ["pyenv-3.8", "conda-3.9", "pyenv-3.10", "debian", "pyenv-3.12", "conda-3.14", "conda-3.15"]
)
def test_thrown_exception(name, how, environment, capture):
    python = require(name)
    done = record(capture, python.executable, WORKLOADS / "thrown.py", how, env=environment(python))
    order = ["inner" if how == "throw" else "sleeper", "c_outer", "c_inner", "cleanup", "c_leaf"]
    profile = folded(capture).through("c_leaf")
    # 3.9 unlinks the callers during a throw(), even for the witness.
    expect = partial(profile.expect_exact, despite=(CHAIN_BROKEN,) if name == "conda-3.9" else ())
    expect(lambda stack: python_frames(stack) == witnessed(done.stdout))
    expect(lambda stack: only(stack, order) == ["c_outer", "c_inner", *order])


@pytest.mark.parametrize("name", ["conda-3.9", "pyenv-3.10", "debian", "conda-3.13"])
def test_a_generator_is_never_shown_as_the_root(name, capture):
    with started(require(name).executable, WORKLOADS / "throws.py") as child:
        record_running(capture, child.pid, 0.7, hz=9999)
    chain = ["<module>", "main", "outer", "middle", "inner"]
    profile = folded(capture, "--frames", "python")
    profile.expect_exact(
        lambda stack: names(stack)[0] in ("<module>", CHAIN_BROKEN), at_least=2000, despite=(CHAIN_BROKEN,)
    )
    # 3.9 unlinks the callers for about half of a throw().
    profile.expect_exact(
        lambda stack: names(stack) == chain[: len(stack)], marked=0.7 if name == "conda-3.9" else 0.01
    )


@pytest.mark.parametrize("name", ["pyenv-3.12", "conda-3.13", "conda-3.14", "conda-3.15"])
def test_perf_trampolines(name, environment, capture):
    python = require(name)
    script = '"$@" & pid=$!; wait; sleep 0.3; rm -f /tmp/perf-$pid.map'
    done = record(
        capture,
        "sh",
        "-c",
        script,
        "sh",
        python.executable,
        "-X",
        "perf",
        WORKLOADS / "known_place.py",
        env=environment(python),
    )
    order = ["outermost", "c_outer", "innermost", "c_leaf"]
    folded(capture).through("c_leaf").expect_exact(
        lambda stack: python_frames(stack) == witnessed(done.stdout) and only(stack, order) == order
    )
    folded(capture, "--frames", "all").through("c_leaf").expect_exact(
        lambda stack: any(frame.startswith("py::innermost") for frame in stack)
    )


@pytest.mark.parametrize("name", ["conda-3.13", "conda-3.14", "conda-3.15"])
def test_jit(name, environment, capture):
    python = require(name)
    record(capture, python.executable, SHAPES, "hot_loop", env={**environment(python), "PYTHON_JIT": "1"})
    order = ["_start", "hot_loop", "c_outer", "c_inner", "hot_loop.<locals>.crunch", "[jit]"]
    # Loops that run during imports are compiled too.
    profile = (
        folded(capture, "--frames", "all").through("[jit]").where(lambda stack: "<frozen " not in str(stack))
    )
    profile.expect_exact(
        lambda stack: only(stack, order)[:6] == order, marked=0.01, despite=(NO_UNWIND_INFO,)
    )
