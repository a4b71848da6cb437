"""Stalls of uvloop, and the trace that shows them in order."""

import json
import subprocess
from pathlib import Path

import pytest
from support.product import WORKLOADS, Profile, folded, record, run
from support.stalls import expect_loop_stalls


@pytest.fixture(scope="module")
def recorded(wheels_python, tmp_path_factory):
    capture = tmp_path_factory.mktemp("stalls") / "loop.data"
    program = (wheels_python, WORKLOADS / "stalls.py", "loop", "uvloop")
    return capture, json.loads(record(capture, *program, hz=99, flags=("--mode", "wall")).stdout)


def test_planted_blocks_of_uvloop_are_its_stalls(recorded):
    capture, own = recorded
    expect_loop_stalls(json.loads(run("report", capture, "--stalls", "--json").stdout)["stalls"], own)


def test_perfettos_schema_reads_the_trace_with_our_totals(recorded, wheels_python, tmp_path):
    capture, trace = recorded[0], tmp_path / "loop.pftrace"
    run("export", capture, "-o", trace)
    reader = Path(__file__).with_name("read_trace.py")
    read = Profile.parse(subprocess.check_output([wheels_python, reader, trace], text=True))
    assert read.total == json.loads(run("report", capture, "--json", "--pools", "own").stdout)["time_ns"]
    for stack, microseconds in folded(capture, "--threads").stacks.most_common(10):
        assert read.stacks[stack] / 1000 == pytest.approx(microseconds, abs=2)
