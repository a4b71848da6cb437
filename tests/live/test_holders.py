"""Who held a lock while others waited, against the program's own times."""

import json

import pytest
from support.interpreters import require
from support.product import WORKLOADS, controlled, folded, report_of, run
from support.rough import under
from support.sampling import Steal

CONVOYS = WORKLOADS / "convoys.py"
ROUGH = ("deep", "forked", "churn", "rivals")


def play(capture, name, conditions, *words):
    with (
        under(conditions, require(name), CONVOYS, *words) as child,
        controlled(capture, [child.pid], ("--mode", "wall", "--wakers")),
    ):
        print(file=child.stdin, flush=True)
        return json.loads(child.stdout.readline())


@pytest.mark.parametrize(
    ("name", "kind", "seconds", "conditions"),
    [
        ("debian", "lock", 0.06, ()),
        ("debian", "pool", 0.06, ()),
        ("pyenv-3.8", "semaphore", 0.06, ()),
        ("conda-3.12", "shared", 0.06, ()),
        pytest.param("conda-3.13", "lock", 0.06, ROUGH, marks=pytest.mark.full_speed),
        ("conda-3.14t", "lock", 0.02, ()),
        pytest.param("conda-3.15", "semaphore", 0.06, ROUGH, marks=pytest.mark.full_speed),
    ],
    ids=str,
)
def test_the_waiting_goes_to_the_thread_that_keeps_the_lock(name, kind, seconds, conditions, capture):
    own = play(capture, name, conditions, "convoy", kind, seconds)
    report = report_of(capture)
    top = report["holders"][0]
    assert (top["name"], top["wait"], top["peer"]) == ("query", "socket", f"127.0.0.1:{own['port']}")
    # A waiter's own clock also counts its waits for a CPU and for the GIL, before it has got to the lock.
    waiting = folded(capture).where(lambda stack: "victim" in str(stack).partition("[woken by]")[0])
    awake = (waiting.total - waiting.through("[sleeping]").total) / 1e6
    assert 0.9 * (own["caused"] - awake - 8 * Steal.seconds()) <= top["time_ns"] / 1e9 <= 1.02 * own["waited"]
    assert sum(row["time_ns"] for row in report["holders"]) / 1e9 <= 1.5 * own["waited"]
    assert set(top) >= set(report["wakers"][0])
    assert (
        "query" in run("report", capture, "--table", "holders").stdout.split("Held a lock")[1].splitlines()[2]
    )


@pytest.mark.parametrize(
    ("name", "kind"), [("debian", "Lock"), ("debian", "Semaphore"), ("conda-3.14", "Lock")]
)
def test_a_holder_that_waits_for_another_lock_stays_the_holder(name, kind, capture):
    play(capture, name, (), "nested", kind)
    holders = report_of(capture, "--thread", "MainThread")["holders"]
    assert (holders[0]["name"], holders[0]["wait"]) == ("hold_both", "lock")
    assert "hold_inner" not in {row["name"] for row in holders}


@pytest.mark.parametrize(("name", "kind"), [("debian", "semaphore"), ("conda-3.14", "pool")])
@pytest.mark.full
def test_a_thread_that_jumps_the_queue_is_charged_only_for_its_turn(name, kind, capture):
    play(capture, name, (), "barging", kind)
    holders = report_of(capture)["holders"]
    assert holders[0]["name"] == "use_item"
    assert sum(row["time_ns"] for row in holders if row["name"] == "call_api") < 0.1 * holders[0]["time_ns"]
