"""The first and last instructions of threads and processes, where the C library changes stacks."""

import pytest
from support.interpreters import require
from support.product import (
    NO_UNWIND_INFO,
    PYEBPF,
    TABLE_NOT_READY,
    WORKLOADS,
    WRONG_UNWIND_INFO,
    folded,
    functions,
    markers,
    names,
    started,
)

BIRTHS = 100
# On a busy machine, a recording starts before these are.
NOT_READY = {TABLE_NOT_READY, "[unknown: Python frames not read yet]"}
# A child's life begins with a return from the system call that made it, so this event meets each one there.
EVERY_RETURN = ("-e", "raw_syscalls:sys_exit", "-c", 1, "--ring-size", 64 << 10)


def record_storm(capture, build, how, count, flags):
    """Returns the stacks of the thread that made the others, and those of the others."""
    with started(require(build).executable, WORKLOADS / "newborns.py", how, count) as program:
        with started(PYEBPF, "record", "--controlled", "-p", program.pid, "-o", capture, *flags) as recorder:
            print(file=program.stdin, flush=True)
            assert program.stdout.readline() == "done\n"
            recorder.stdin.close()
            assert recorder.wait() == 0
        root = f"[thread {program.pid} "
    profile = folded(capture, "--frames", "all", "--threads")

    def is_parent(stack):
        return any(frame.startswith(root) for frame in stack)

    return profile.where(is_parent), profile.where(lambda stack: not is_parent(stack))


@pytest.mark.parametrize(
    ("build", "how"),
    [
        *((build, how) for build in ("debian", "musl-3.11") for how in ("thread", "spawn", "vfork")),
        ("pyenv-3.9", "spawn"),
        ("conda-3.14", "spawn"),
    ],
)
def test_both_sides_of_each_birth_are_whole(build, how, capture):
    parent, children = record_storm(capture, build, how, BIRTHS, EVERY_RETURN)
    for profile in (parent, children):
        profile.expect_always(lambda stack: set(markers(stack)) <= NOT_READY, at_least=BIRTHS)
    if how == "vfork":
        children.expect_always(lambda stack: "storm" in functions(stack) or markers(stack))
    else:
        children.expect_always(lambda stack: "storm" not in functions(stack))
        # Each child's first stack is the C library's clone alone.
        assert children.where(lambda stack: len(user_frames(stack)) == 1).total >= BIRTHS


def user_frames(stack):
    return [
        name for name in names(stack) if not name.startswith(("[thread", "[process")) and "_[k]" not in name
    ]


@pytest.mark.parametrize("build", ["debian", "musl-3.11"])
def test_the_timer_finds_no_stack_that_is_cut_at_its_root(build, capture):
    _, children = record_storm(capture, build, "thread", 5000, ("-F", 4999))
    children.expect_always(lambda stack: "storm" not in functions(stack))
    children.expect_always(
        lambda stack: user_frames(stack)[:1] not in ([NO_UNWIND_INFO], [WRONG_UNWIND_INFO])
    )
