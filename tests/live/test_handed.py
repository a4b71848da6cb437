"""Work that is handed to a thread or a process stays with the line that asked for it."""

import re

import pytest
from support.handing import calls, expect_true_askers, play
from support.interpreters import require
from support.product import folded, report_of, run

ROUGH = ("deep", "forked", "reserved", "churn", "rivals")


@pytest.mark.parametrize(
    ("name", "kind", "order", "conditions"),
    [
        ("debian", "to_thread", "at_once", ()),
        ("pyenv-3.8", "executor", "at_once", ()),
        ("conda-3.10", "to_thread", "in_turn", ()),
        ("conda-3.12", "executor", "in_turn", ROUGH),
        ("conda-3.13", "to_thread", "in_turn", ()),
        ("conda-3.14t", "to_thread", "at_once", ()),
        ("conda-3.15", "executor", "in_turn", ()),
    ],
    ids=str,
)
def test_a_threads_job_goes_to_the_task_that_awaits_it(name, kind, order, conditions, capture):
    spent = play(capture, require(name), ("with_tasks", kind, order), conditions)
    expect_true_askers(capture, spent, all_are_known=True)


@pytest.mark.full
def test_the_waiting_of_a_job_goes_there_too(capture):
    play(
        capture,
        require("debian"),
        ("with_tasks", "to_thread", "in_turn"),
        flags=("--async", "--mode", "wall"),
    )
    jobs = folded(capture, "--no-awaiting", "--pools", "caller").where(
        lambda stack: "<timeit-src>" in str(stack)
    )
    jobs.where(lambda stack: stack[-1] != "[GIL wait]").expect_share(lambda stack: calls(stack, "main"), 0.98)
    asleep = (
        folded(capture, "--no-awaiting", "--pools", "caller").through("_WorkItem.run").through("[sleeping]")
    )
    assert asleep.total >= 490_000


@pytest.mark.full_speed
@pytest.mark.parametrize(
    ("name", "kind", "order", "conditions"),
    [
        ("debian", "pool-fork", "in_turn", ()),
        ("debian", "executor-fork", "at_once", ()),
        ("pyenv-3.8", "executor-spawn", "in_turn", ()),
        ("conda-3.13", "pool-fork", "in_turn", ROUGH),
        ("conda-3.14", "executor-forkserver", "in_turn", ()),
        ("conda-3.15", "pool-spawn", "at_once", ()),
    ],
    ids=str,
)
@pytest.mark.full
def test_a_workers_job_goes_to_the_line_that_waits_for_it(name, kind, order, conditions, capture):
    spent = play(capture, require(name), ("with_processes", kind, order), conditions, flags=())
    expect_true_askers(capture, spent, all_are_known=order == "in_turn")
    assert report_of(capture)["pools"][0]["workers"] == 2


@pytest.mark.parametrize(
    ("name", "kind", "threads", "conditions", "flags"),
    [
        ("debian", "pool-fork", "many", (), ()),
        pytest.param("conda-3.12", "renewed-fork", "one", (), (), marks=pytest.mark.full),
        pytest.param("pyenv-3.8", "executor-fork", "one", (), ("--mode", "wall"), marks=pytest.mark.full),
        pytest.param(
            "conda-3.13", "pool-fork", "one", ROUGH, ("--async", "--classes"), marks=pytest.mark.full
        ),
        pytest.param("conda-3.14", "executor-forkserver", "many", (), (), marks=pytest.mark.full),
    ],
    ids=str,
)
def test_calls_that_are_briefer_than_a_reading(name, kind, threads, conditions, flags, capture):
    spent = play(capture, require(name), ("with_brief_calls", kind, 6, 1, threads), conditions, flags)
    expect_true_askers(capture, spent, all_are_known=True)


@pytest.mark.full
def test_brief_calls_to_two_pools_at_once(capture):
    spent = play(capture, require("debian"), ("with_a_pool_each", 4), (), ())
    expect_true_askers(capture, spent, all_are_known=True)


@pytest.mark.full
def test_calls_that_are_too_many_to_follow_get_a_warning(capture):
    play(capture, require("debian"), ("with_brief_calls", "pool-fork", 0.4, 200), ("deep",), ())
    assert any("too brief to tell which line asked" in warning for warning in report_of(capture)["warnings"])


@pytest.mark.parametrize("kind", ["task", "thread"])
def test_a_line_that_waits_for_another_pool_is_not_charged(kind, capture):
    spent = play(capture, require("debian"), ("beside_other_waiters", kind), flags=())
    expect_true_askers(capture, spent, all_are_known=kind == "thread")


def test_pickling_is_told_apart(capture):
    play(capture, require("debian"), ["pickle_much"], flags=())
    report = report_of(capture)
    assert report["mine"]["functions"][0]["name"] == report["pools"][0]["name"] == "pickle_much"
    # A worker's time that has no certain asker belongs to no row.
    asked = folded(capture, "--pools", "caller").where(lambda stack: "Pool.map" in str(stack))
    pickling = asked.where(lambda stack: "pickle" in str(stack).replace("pickle_much", ""))
    assert report["pools"][0]["pickling_ns"] == pytest.approx(pickling.total * report["period_ns"], rel=0.05)
    assert "PICKLING" in run("report", capture, "--table", "pools").stdout


def test_a_worker_that_runs_alone_at_the_end(capture):
    own = play(capture, require("debian"), ["straggle"], flags=())
    ticks = re.findall(
        r"(?m)^\S.* (\d+)/\d+ .* ([\d.]+): .*\n(?:\t.*\n)*?\t.*timeit-src", run("script", capture).stdout
    )
    first_end, last_end = sorted(
        {pid: float(time) for pid, time in sorted(ticks, key=lambda t: t[1])}.values()
    )
    row = report_of(capture)["pools"][0]
    assert (row["name"], row["workers"]) == ("straggle", 2) and own["second"] > own["first"]
    # Each end is known to 40 ms.
    assert row["alone_ns"] / 1e9 == pytest.approx(last_end - first_end, abs=0.08)
