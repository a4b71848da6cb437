"""report --stalls, against the times that the program takes of its own stalls."""

import json

import pytest
from support.interpreters import require
from support.product import WORKLOADS, record, run
from support.rough import rivals
from support.sampling import Steal
from support.stalls import expect_loop_stalls

STALLS = WORKLOADS / "stalls.py"


def stalls_of(capture, *flags):
    found = json.loads(run("report", capture, "--stalls", "--json", *flags).stdout)["stalls"]
    assert found == sorted(found, key=lambda stall: -stall["duration_ns"])
    return found


def through(stalls, function):
    return [stall for stall in stalls if function in (frame["name"] for frame in stall["stack"])]


def expect_planted(stalls, planted, slack, with_queued=True):
    """A wait for a CPU at either end is no part of a stall, though the program's clock counts it."""
    assert len(stalls) == len(planted), stalls
    for stall, own in zip(sorted(stalls, key=lambda stall: stall["start_ns"]), planted, strict=True):
        assert through([stall], own["function"])
        unsure = slack + Steal.seconds() + with_queued * own["queued"]
        assert stall["start_ns"] / 1e9 == pytest.approx(own["start"], abs=unsure)
        assert stall["duration_ns"] / 1e9 == pytest.approx(own["duration"], abs=unsure)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *((name, "loop") for name in ("pyenv-3.8", "debian", "conda-3.13")),
        ("debian", "loop_on PollSelector"),
        ("pyenv-3.8", "loop_on SelectSelector"),
    ],
)
@pytest.mark.full
def test_a_busy_loop_stalls_only_where_it_is_held_up(name, words, capture):
    done = record(capture, require(name).executable, STALLS, *words.split(), hz=99, flags=("--mode", "wall"))
    stalls = expect_loop_stalls(stalls_of(capture), json.loads(done.stdout))
    assert [(stall["wait"], stall["count"]) for stall in through(stalls, "sleep_in_loop")] == [
        ("sleep", 3)
    ] * 3
    assert "--stalls" in run("report", capture).stdout
    assert "event loop held up: sleep" in run("report", capture, "--stalls").stdout


@pytest.mark.full
def test_collections_and_a_block_that_is_reported_in_parts(capture):
    done = record(capture, require("debian").executable, STALLS, "plain", hz=499, flags=("--mode", "wall"))
    *collections, sleep = json.loads(done.stdout)["planted"]
    stalls = stalls_of(capture)
    expect_planted(through(stalls, "long_sleep"), [sleep], slack=0.03)
    for found in (stalls, stalls_of(capture, "--mode", "cpu")):
        expect_planted(through(found, "collect"), collections, slack=0.03)
        assert {stall["kind"] for stall in through(found, "collect")} == {"gc"}
        assert not through(found, "churn")


@pytest.mark.full
def test_a_collection_on_a_shared_cpu_is_one_stall(capture):
    with rivals(3) as pinned:
        command = (*pinned, require("debian").executable, STALLS, "collections")
        done = record(capture, *command, hz=99, flags=("--mode", "wall"))
    planted = json.loads(done.stdout)["planted"]
    # Ticks are 10 ms of the thread's own running apart, and it has a quarter of the CPU.
    expect_planted(through(stalls_of(capture), "collect"), planted, slack=0.15, with_queued=False)


@pytest.mark.parametrize("name", ["debian", "conda-3.13"])
def test_a_stall_for_the_gil_names_its_holder(name, capture):
    record(capture, require(name).executable, STALLS, "starved", hz=99, flags=("--mode", "wall"))
    longest, *_ = (stall for stall in stalls_of(capture) if stall["kind"] == "loop")
    assert longest["wait"] == "gil" and through([longest], "hold_gil")
    assert "another thread held the GIL" in run("report", capture, "--stalls").stdout


def test_a_loop_that_is_woken_and_gets_no_cpu_stalls(capture):
    done = record(capture, require("debian").executable, STALLS, "outranked", hz=99, flags=("--mode", "wall"))
    longest, *_ = (stall for stall in stalls_of(capture) if stall["kind"] == "loop")
    assert longest["wait"] == "cpu"
    # The turn began with up to 20 ms of sleep.
    late = max(json.loads(done.stdout)["turns"]) - 0.01
    assert longest["duration_ns"] / 1e9 == pytest.approx(late, abs=0.02 + Steal.seconds())
    assert "no CPU was free" in run("report", capture, "--stalls").stdout
