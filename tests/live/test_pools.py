"""Work that a pool's threads do is charged to the line that they do it for."""

import json
import shutil
import subprocess

import pytest
from support.interpreters import require
from support.product import WORKLOADS, folded, functions, record, record_running, run, started
from support.rough import rivals
from support.sampling import expect_shares, samples_of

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


@pytest.mark.parametrize(("name", "mode"), [("pyenv-3.8", "cpu"), ("debian", "wall"), ("conda-3.13", "wall")])
def test_each_function_gets_the_cpu_time_that_it_measures(name, mode, libraries, capture):
    command = (require(name).executable, POOLED, "in_turn", libraries[0])
    spent = json.loads(record(capture, *command, hz=999, flags=("--mode", mode)).stdout)
    profile = folded(capture, "--mode", "cpu", "--pools", "caller")
    expect_shares({function: profile.through(function).total for function in spent}, spent, at_least=1500)

    assert not folded(capture).through(MARKER).total
    assert folded(capture, "--mode", "cpu").total == profile.total
    pools = json.loads(run("report", capture, "--json").stdout)["pools"]
    assert pools[0]["name"] == "first_job"
    assert "CORES" in run("report", capture, "--table", "pools").stdout
    assert "CORES" not in run("report", capture, "--pools", "own", "--table", "pools").stdout


@pytest.mark.parametrize(("others", "hz"), [(0, 999), (3, 499)])
@pytest.mark.full
def test_the_cores_of_a_line_are_its_cpu_time_over_its_own_time(others, hz, libraries, capture):
    with rivals(others) as pinned:
        command = (*(pinned if others else ()), require("debian").executable, POOLED, "cores", libraries[0])
        done = record(capture, *command, hz=hz)
    row = json.loads(run("report", capture, "--json").stdout)["pools"][0]
    own = json.loads(done.stdout)
    assert row["cores"] * own["elapsed"] * hz == samples_of(own["ran"], hz)


@pytest.mark.full
def test_two_threads_in_two_libraries_keep_their_own_work(libraries, capture):
    record(capture, require("debian").executable, POOLED, "at_once", *libraries, hz=499)
    profile = folded(capture, "--pools", "caller")
    for name in ("left", "right"):
        work = profile.through("serve").where(lambda stack, name=name: in_library(stack, name))
        work.expect_share(lambda stack: MARKER in stack, 0.95)
        work.through(MARKER).expect_always(lambda stack, name=name: f"use_{name}" in functions(stack))


@pytest.mark.parametrize("name", ["debian", "conda-3.14t"])
@pytest.mark.full
def test_a_call_that_began_before_the_recording(name, libraries, capture):
    with started(require(name).executable, POOLED, "long_job", libraries[0]) as child:
        record_running(capture, child.pid, 1.5, hz=499)
    folded(capture, "--pools", "caller").expect_share(lambda stack: "long_job" in functions(stack), 0.97)


def test_work_for_no_line_is_left_alone(libraries, capture):
    record(capture, require("debian").executable, POOLED, "background", libraries[0], hz=499)
    profile = folded(capture, "--pools", "caller")
    assert profile.through("serve").total > 100 and profile.through("plain_loop").total > 100
    assert not profile.through("serve").through("plain_loop").total
