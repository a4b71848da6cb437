"""BPF does not read steady code again in each sample, and user space does not merge a steady trunk again."""

import pytest
from support.interpreters import require
from support.product import (
    WORKLOADS,
    folded,
    functions,
    markers,
    names,
    record_running,
    recording,
    report_of,
    started,
)

NO_NAME = "[unknown: Python name not readable]"
VERSIONS = ["conda-3.9", "conda-3.10", "debian", "conda-3.12", "conda-3.13", "conda-3.14t", "conda-3.15"]


def numbers(stack, prefix):
    return [name.removeprefix(prefix) for name in names(stack) if name.startswith(prefix)]


@pytest.mark.parametrize(("name", "later_lives"), [*((name, 0.2) for name in VERSIONS), ("debian", 0.02)])
def test_a_dead_function_never_lends_its_name(name, later_lives, capture):
    with (
        started(require(name).executable, WORKLOADS / "successors.py", later_lives) as child,
        recording(capture, child.pid),
    ):
        print(file=child.stdin, flush=True)
        reused = int(child.stdout.readline())
    # Without a GIL, the allocator is slower to use an address again.
    assert reused or name.endswith("t")
    profile = folded(capture, "--frames", "python").through("spin")
    profile.where(lambda stack: NO_NAME not in stack).expect_exact(
        lambda stack: numbers(stack, "heir_") == numbers(stack, "leaf_") != [], marked=0.02
    )
    # An heir is unknown only until its first reading, and the frames around it keep their names.
    assert profile.where(lambda stack: NO_NAME in stack).total < 0.35 * profile.total
    profile.expect_always(lambda stack: stack.count(NO_NAME) <= 1)
    if name in ("conda-3.12", "conda-3.13", "conda-3.15"):
        assert report_of(capture)["counters"]["proven"] > profile.total / 2


@pytest.mark.parametrize("name", VERSIONS)
def test_deep_stacks_whose_inner_part_keeps_changing(name, capture):
    with started(require(name).executable, WORKLOADS.parent / "bench/target.py") as child:
        record_running(capture, child.pid, 1.2)

    def is_right(stack):
        view = next(name for name in names(stack) if name.startswith("view_")).partition("_step")[0]
        outer = [f"middleware_step_{number}" for number in reversed(range(67))]
        inner = [f"{view}_step_{number}" for number in reversed(range(30))]
        if functions(stack) != ["<module>", *outer, "serve", *inner, "watch"]:
            return False
        # Every eighth makes its call through map(), whose frame must follow it.
        steps = [frame for frame in names(stack) if "_step_" in frame or frame == "map_next"]
        expected = [
            [step, "map_next"] if int(step.rpartition("_")[2]) % 8 == 7 else [step] for step in outer + inner
        ]
        return "map_next" not in steps or steps == sum(expected, [])

    profile = folded(capture, "--frames", "all").through("watch")
    profile.expect_exact(is_right, marked=0.02)
    assert name == "debian" or profile.through("map_next").total
    assert not profile.where(lambda stack: NO_NAME in markers(stack)).total
