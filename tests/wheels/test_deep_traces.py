"""Stacks that are deeper than Perfetto nests its slices."""

import subprocess
from pathlib import Path

from support.capture import MS, Capture, py
from support.product import TRUNCATED, Profile, names, run

# The lowest limit of any release, in SliceTracker::StartSlice.
PERFETTO_DEPTH = 255


def test_a_deep_recursion_keeps_its_lengths_and_shows_its_cut(wheels_python, tmp_path):
    capture = Capture()
    for depth in (600, 100, PERFETTO_DEPTH - 1, PERFETTO_DEPTH, 600):
        capture.add([py("main"), *[py("descend")] * depth], 2)
    run(
        "export",
        capture.add([py("main"), py("after")], 3).write(tmp_path / "x.data"),
        "-o",
        tmp_path / "x.pftrace",
    )
    reader = Path(__file__).with_name("read_trace.py")
    read = Profile.parse(subprocess.check_output([wheels_python, reader, tmp_path / "x.pftrace"], text=True))
    # The first name of each stack is its thread's.
    assert {(len(stack) - 1, names(stack)[-1]): time / MS for stack, time in read.stacks.items()} == {
        (PERFETTO_DEPTH, TRUNCATED): 60,
        (PERFETTO_DEPTH, "descend"): 20,
        (101, "descend"): 20,
        (2, "after"): 30,
    }
