"""Work that a pool's threads do is charged to the line that they do it for."""

import json
import shutil
import subprocess

import pytest
from support.interpreters import require
from support.product import WORKLOADS, folded, functions, record, run, started

POOLED = WORKLOADS / "pooled.py"
MARKER = "[pool thread, caller inferred]"


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    left, right = (tmp_path_factory.mktemp("pools") / f"lib{name}.so" for name in ("left", "right"))
    subprocess.run(
        ["gcc", "-O2", "-shared", "-fPIC", "-pthread", WORKLOADS / "pool.c", "-o", left], check=True
    )
    return left, shutil.copy(left, right)


def in_library(stack, name):
    return any(f"lib{name}.so" in frame for frame in stack)


@pytest.mark.statistical
@pytest.mark.parametrize(("name", "mode"), [("pyenv-3.8", "cpu"), ("conda-3.13", "wall")])
def test_each_function_gets_the_cpu_time_that_it_measures(name, mode, libraries, capture):
    command = (require(name).executable, POOLED, "in_turn", libraries[0])
    spent = json.loads(record(capture, *command, hz=499, flags=("--mode", mode)).stdout)
    profile = folded(capture, "--mode", "cpu", "--pools", "caller")
    found = {function: profile.through(function).total for function in spent}
    for function, seconds in spent.items():
        share = seconds / sum(spent.values())
        assert found[function] / sum(found.values()) == pytest.approx(share, abs=0.04), function

    assert not folded(capture).through(MARKER).total
    assert folded(capture, "--mode", "cpu").total == profile.total
    pools = json.loads(run("report", capture, "--json").stdout)["pools"]
    assert pools[0]["name"] == "first_job"
    assert "CORES" in run("report", capture).stdout
    assert "CORES" not in run("report", capture, "--pools", "own").stdout


@pytest.mark.statistical
def test_the_cores_of_a_line_are_its_cpu_time_over_its_own_time(libraries, capture):
    done = record(capture, require("debian").executable, POOLED, "cores", libraries[0], hz=99)
    row = json.loads(run("report", capture, "--json").stdout)["pools"][0]
    assert row["cores"] == pytest.approx(float(done.stdout), rel=0.15)


@pytest.mark.statistical
def test_two_threads_in_two_libraries_keep_their_own_work(libraries, capture):
    record(capture, require("debian").executable, POOLED, "at_once", *libraries, hz=499)
    profile = folded(capture, "--pools", "caller")
    for name in ("left", "right"):
        work = profile.through("serve").where(lambda stack, name=name: in_library(stack, name))
        work.expect_share(lambda stack: MARKER in stack, 0.95)
        work.through(MARKER).expect_always(lambda stack, name=name: f"use_{name}" in functions(stack))


@pytest.mark.statistical
def test_a_call_that_began_before_the_recording(libraries, capture):
    with started(require("conda-3.14t").executable, POOLED, "long_job", libraries[0]) as child:
        run("record", "-p", child.pid, "-F", 499, "-d", 1, "-o", capture)
    folded(capture, "--pools", "caller").expect_share(lambda stack: "long_job" in functions(stack), 0.97)


def test_work_for_no_line_is_left_alone(libraries, capture):
    record(capture, require("debian").executable, POOLED, "background", libraries[0], hz=499)
    profile = folded(capture, "--pools", "caller")
    assert profile.through("serve").total > 100
    assert not profile.through("serve").through("plain_loop").total
