"""RSS over time and first touches, against getrusage and the sizes that the program fills."""

import json

import pytest
from support.interpreters import require
from support.product import WORKLOADS, controlled, folded, record, run, started

COUNTED = WORKLOADS / "counted.py"
MEGABYTE = 1 << 20


def report(capture, *flags):
    return json.loads(run("report", capture, "--json", *flags).stdout)


@pytest.fixture
def faulted(capture):
    done = record(capture, require("debian").executable, COUNTED, "memory", flags=("-e", "page-faults"))
    return capture, json.loads(done.stdout)


def test_faults_agree_with_getrusage(faulted):
    capture, own = faulted
    profile, whole = folded(capture), sum(own["faults"].values())
    for function, faults in own["faults"].items():
        assert profile.through(function).total == pytest.approx(faults, rel=0.1, abs=0.01 * whole), function


def test_bytes_are_those_that_were_filled_whatever_the_size_of_the_pages(faulted):
    profile = folded(faulted[0], "--event", "first-touch")
    for function, megabytes in {"churn": 300, "small_pages": 100, "huge_pages": 200}.items():
        assert profile.through(function).total == pytest.approx(megabytes * MEGABYTE, rel=0.1), function


def test_a_line_that_touches_more_than_is_held_is_no_holder(faulted):
    assert "more than was ever held" in run("report", faulted[0]).stdout


def test_descriptors_and_threads_are_followed(capture):
    script = """import os, sys, threading
print(flush=True); input()
for _ in range(40): os.dup(0); threading.Thread(target=threading.Event().wait).start()
print(len(os.listdir("/proc/self/fd")) - 1, flush=True); input()"""
    with started(require("debian").executable, "-c", script) as child, controlled(capture, [child.pid]):
        print(file=child.stdin, flush=True)
        descriptors = int(child.stdout.readline())
    (row,) = report(capture)["memory"]
    assert (row["end_descriptors"], row["end_threads"]) == (descriptors, 41)
    assert 0 < row["end_files_bytes"] < row["end_bytes"]


def test_the_climb_to_the_peak_leaves_out_what_came_and_went_before(faulted):
    (row, *_) = report(faulted[0])["first_touch"]
    assert row["name"] == "fill"
    assert row["bytes"] == pytest.approx(600 * MEGABYTE, rel=0.1)
    assert 250 * MEGABYTE < row["climb_bytes"] < row["bytes"]
    text = run("report", faulted[0]).stdout
    assert "first touched" in text
    assert "leak" not in text


def test_a_peak_just_before_the_exit_is_not_missed(capture):
    done = record(capture, require("debian").executable, COUNTED, "memory", hz=99)
    (memory,) = report(capture)["memory"]
    assert memory["peak_bytes"] == pytest.approx(json.loads(done.stdout)["peak"], rel=0.02)
    assert memory["start_bytes"] < 30 * MEGABYTE
    assert "Memory (RSS): start" in run("report", capture).stdout


def test_an_idle_process_has_its_level_and_not_an_earlier_peak(capture):
    with started(require("debian").executable, COUNTED, "once_large") as child:
        run("record", "-p", child.pid, "-d", 0.5, "-o", capture)
    for flags in ((), ("--time", "0.2,0.3")):
        (memory,) = report(capture, *flags)["memory"]
        levels = [memory[f"{key}_bytes"] for key in ("start", "peak", "end")]
        assert levels == pytest.approx([int(child.greeting)] * 3, rel=0.05)
