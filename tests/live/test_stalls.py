"""report --stalls, against the times that the program takes of its own stalls."""

import json

import pytest
from support.interpreters import require
from support.product import WORKLOADS, record, run

STALLS = WORKLOADS / "stalls.py"


def stalls_of(capture, *flags):
    found = json.loads(run("report", capture, "--stalls", "--json", *flags).stdout)["stalls"]
    assert found == sorted(found, key=lambda stall: -stall["duration_ns"])
    return found


def through(stalls, function):
    return [stall for stall in stalls if function in (frame["name"] for frame in stall["stack"])]


def expect_planted(stalls, planted, slack):
    assert len(stalls) == len(planted), stalls
    for stall, own in zip(sorted(stalls, key=lambda stall: stall["start_ns"]), planted, strict=True):
        assert through([stall], own["function"])
        assert stall["start_ns"] / 1e9 == pytest.approx(own["start"], abs=slack)
        assert stall["duration_ns"] / 1e9 == pytest.approx(own["duration"], abs=slack)


@pytest.mark.statistical
@pytest.mark.parametrize("name", ["pyenv-3.8", "conda-3.13"])
def test_a_busy_loop_stalls_only_where_it_is_held_up(name, capture):
    done = record(capture, require(name).executable, STALLS, "loop", hz=99, flags=("--mode", "wall"))
    stalls = [stall for stall in stalls_of(capture) if stall["duration_ns"] > 0.12e9]
    expect_planted(stalls, json.loads(done.stdout), slack=0.04)
    assert {stall["kind"] for stall in stalls} == {"loop"}
    assert [(stall["wait"], stall["count"]) for stall in through(stalls, "sleep_in_loop")] == [
        ("sleep", 3)
    ] * 3
    assert "--stalls" in run("report", capture).stdout
    assert "event loop held up: sleep" in run("report", capture, "--stalls").stdout


@pytest.mark.statistical
def test_collections_and_a_block_that_is_reported_in_parts(capture):
    done = record(capture, require("debian").executable, STALLS, "plain", hz=499, flags=("--mode", "wall"))
    *collections, sleep = json.loads(done.stdout)
    stalls = stalls_of(capture)
    expect_planted(through(stalls, "long_sleep"), [sleep], slack=0.03)
    for found in (stalls, stalls_of(capture, "--mode", "cpu")):
        expect_planted(through(found, "collect"), collections, slack=0.03)
        assert {stall["kind"] for stall in through(found, "collect")} == {"gc"}
        assert not through(found, "churn")
