"""Real programs: whole stacks, right shares, and the three views."""

import json

import pytest
from support.interpreters import require
from support.product import (
    NO_UNWIND_INFO,
    TABLE_NOT_READY,
    WORKLOADS,
    WRONG_UNWIND_INFO,
    folded,
    functions,
    is_whole,
    names,
    python_frames,
    record,
    record_running,
    started,
)
from support.sampling import expect_shares


def starts_at_an_entry(stack):
    """Without its debug files, libc has no names for the two functions that start a thread."""
    if "<module>" in functions(stack):
        return stack[0].startswith(("_start (", "python3.11@")) and names(stack)[1] == "__libc_start_main"
    return all(frame.startswith("libc.so.6@") for frame in stack[:2]) and "libc.so.6" not in stack[2]


@pytest.mark.parametrize("program", ["matrices", "threads", "text", "database", "server"])
@pytest.mark.parametrize("name", ["debian", "conda-3.13"])
@pytest.mark.full
def test_stacks_are_whole(name, program, capture):
    with started(require(name).executable, WORKLOADS / "programs.py", program) as child:
        record_running(capture, child.pid, 1, hz=3999)
    profile = folded(capture, "--frames", "all").where(lambda stack: "blas_thread_server" not in names(stack))
    # OpenBLAS's kernels are assembly with wrong CFI, and its own threads run no Python.
    in_assembly = profile.where(lambda stack: "gemm_" in "".join(stack) and not is_whole(stack))
    main_thread = folded(capture, *(("--thread", "MainThread") if program == "matrices" else ()))

    main_thread.expect_exact(
        lambda stack: functions(stack)[:1] in (["<module>"], ["Thread._bootstrap"]),
        despite=(NO_UNWIND_INFO, WRONG_UNWIND_INFO, TABLE_NOT_READY),
    )
    profile.where(lambda stack: stack not in in_assembly.stacks).expect_exact(starts_at_an_entry, marked=0.01)


def test_shares_of_cpu_time(environment, capture):
    python = require("debian")
    done = record(
        capture, python.executable, WORKLOADS / "shapes.py", "shares", hz=9999, env=environment(python)
    )
    spent, profile = json.loads(done.stdout), folded(capture)
    found = {function: profile.through(f"shares.<locals>.{function}").total for function in spent}
    expect_shares(found, spent, at_least=13000)


@pytest.mark.full
def test_views(environment, capture):
    python = require("conda-3.13")
    done = record(capture, python.executable, WORKLOADS / "known_place.py", env=environment(python))
    assert "complete stacks" in done.stderr and "innermost" in done.stderr and "pyebpf report" in done.stderr
    views = {frames: folded(capture, "--frames", frames) for frames in ("python", "mixed", "all")}
    assert len({view.total for view in views.values()}) == 1

    views["python"].through("innermost").expect_exact(lambda stack: len(python_frames(stack)) == len(stack))
    mixed = [
        "<module>",
        "outermost",
        "c_outer",
        "c_inner",
        "outermost.<locals>.<lambda>",
        "Worker.__init__",
        "produce",
        "innermost",
        "spin",
        "c_recurse",
        "c_leaf",
    ]
    views["mixed"].through("c_leaf").expect_exact(lambda stack: names(stack)[: len(mixed)] == mixed)
    views["all"].through("c_leaf").expect_exact(
        lambda stack: names(stack)[0] == "_start" and "Py_RunMain" in names(stack)
    )
    in_kernel = views["mixed"].through("c_leaf").where(lambda stack: "clock_gettime_[k]" in "".join(stack))
    in_kernel.expect_exact(lambda stack: any("([vdso])" in frame for frame in stack), at_least=3)
