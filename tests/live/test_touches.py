"""First touches on a shared CPU, against what the program saw its own memory do."""

import json
import os
import re

import pytest
from support.interpreters import require
from support.product import WORKLOADS, folded, record, run, started

TOUCHES = WORKLOADS / "touches.py"
# The ring holds every sample, so none is lost however late it is read.
EVERY_FAULT = ("-e", "page-faults", "-c", 1, "--ring-size", 64 << 10)


@pytest.fixture(scope="module")
def touched(tmp_path_factory):
    capture = tmp_path_factory.mktemp("touches") / "test.data"
    python = ("taskset", "-c", min(os.sched_getaffinity(0)), require("debian").executable)
    with started(*python, TOUCHES, "rival"):
        done = record(capture, *python, TOUCHES, flags=EVERY_FAULT)
    return capture, json.loads(done.stdout), done.stderr


def test_a_fault_that_is_preempted_keeps_its_page(touched):
    capture, own, _ = touched
    profile = folded(capture, "--event", "first-touch")
    for function, size in own.items():
        assert profile.through(function).total == pytest.approx(size, rel=0.005), function


def test_people_are_shown_shares_of_bytes(touched):
    capture, own, summary = touched
    total = folded(capture, "--event", "first-touch").total
    for text in (summary, run("report", capture).stdout):
        share, function = re.search(r"([\d.]+)% .*\b(huge|small)\b", text).groups()
        assert function == "huge"
        assert float(share) == pytest.approx(100 * own["huge"] / total, abs=1)


def test_programs_still_get_faults(touched):
    report = json.loads(run("report", touched[0], "--json").stdout)
    assert (report["event"], report["unit"]) == ("page-faults", "count")
    assert "Shares are of faults" in run("report", touched[0], "--event", "page-faults").stdout
