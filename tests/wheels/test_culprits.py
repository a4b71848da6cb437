"""The top row is the guilty one, with PyPI's builds of the libraries that hand work on."""

import json
import types
from pathlib import Path

import pytest
from support.handing import calls, expect_true_askers, play
from support.product import controlled, folded, let_settle, record, report_of, run, started
from support.sampling import Steal
from support.task_kinds import expect_three_under_their_handler

ASKERS = Path(__file__).with_name("askers.py")
SITE = Path(__file__).with_name("pooled_site.py")


@pytest.mark.parametrize(
    "words",
    [
        ("with_tasks", "anyio", "at_once"),
        ("with_tasks", "asgiref", "at_once"),
        ("with_processes", "joblib", "in_turn"),
    ],
    ids=str,
)
def test_jobs_go_to_their_askers(words, wheels_python, capture):
    spent = play(capture, types.SimpleNamespace(executable=wheels_python), words)
    expect_true_askers(capture, spent, all_are_known=True)


@pytest.mark.parametrize("library", ["with_sqlalchemy", "with_loaders"])
def test_each_line_gets_its_share(library, wheels_python, capture):
    spent = json.loads(record(capture, wheels_python, ASKERS, library, hz=999, flags=["--async"]).stdout)
    profile, whole = folded(capture, "--pools", "caller", "--frames", "python"), sum(spent.values())
    if library == "with_loaders":
        profile = profile.where(lambda stack: calls(stack, "load"))
    for line, seconds in spent.items():
        # A forked worker has its parent's frames too.
        asked = profile.where(lambda stack, line=line: calls(before_worker(stack), line))
        assert asked.total / 999 == pytest.approx(seconds, abs=0.05 * whole + Steal.seconds()), line


def before_worker(stack):
    if calls(stack, "_worker_loop"):
        return stack[: next((i for i, frame in enumerate(stack) if "inferred" in frame), 0)]
    return stack


def test_a_template_has_its_name_and_no_false_line(wheels_python, capture):
    record(capture, wheels_python, ASKERS, "with_template", hz=499, cwd=capture.parent)
    assert not folded(capture).where(lambda stack: "page.html:2" in str(stack)).total
    assert "<template page.html>" in run("report", capture).stdout.partition("SHARE")[2].splitlines()[1]


def test_numbas_parallel_loop_goes_to_its_caller(wheels_python, capture):
    record(capture, wheels_python, ASKERS, "with_numba", hz=499)
    rows = report_of(capture)["mine"]["functions"]
    looping = sum(row["charged"] for row in rows if row["name"].endswith(("first", "simulate")))
    assert looping >= 0.9 * 3 * 499


def test_a_function_that_cloudpickle_has_moved_is_mine(wheels_python, capture):
    record(capture, wheels_python, ASKERS, "with_cloudpickle", hz=199)
    rows = report_of(capture)["mine"]["functions"]
    assert any(row["name"].endswith("crunch") for row in rows)
    assert "<string>" not in {row["file"] for row in rows}


def test_numpys_values(wheels_python):
    with started(wheels_python, ASKERS, "with_numpy") as child:
        let_settle(child.pid)
        text = run("dump", child.pid, "--locals").stdout
    scalars = "numpy.int16(-5), numpy.float64(0.5), numpy.float32(0.25), numpy.bool(True)"
    assert f"values = [numpy.ndarray(shape=(3, 4), dtype=float32), {scalars}]" in text


def test_trios_tasks(wheels_python, capture):
    expect_three_under_their_handler(wheels_python, "trio", capture)


def test_coroutines_that_cannot_be_followed_are_mentioned(wheels_python, capture):
    program = "import tornado.gen, time; print(flush=True); time.sleep(60)"
    with started(wheels_python, "-c", program) as child:
        assert "Tornado's gen.coroutine" in run("dump", child.pid, "--async").stderr
        assert "Tornado" not in run("dump", child.pid).stderr
        said = run("record", "-p", child.pid, "-d", 0.3, "-o", capture, "--async", "--mode", "wall").stderr
    assert said.count("Tornado's gen.coroutine") == 1


def serve(capture, python, postgres, part):
    with (
        started(python, SITE, part, env={"PGHOST": postgres}) as child,
        controlled(capture, [child.pid], ("--mode", "wall", "--wakers", "--classes", "-F", 499)),
    ):
        print(file=child.stdin, flush=True)
        assert child.stdout.readline()
    return report_of(capture)


def test_the_view_holds_the_pools_connection(wheels_python, postgres, capture):
    report = serve(capture, wheels_python, postgres, "contend")
    top = report["holders"][0]
    assert (top["name"], top["wait"], top["peer"]) == ("export", "socket", f"{postgres}/.s.PGSQL.5432")
    assert top["time_ns"] > 0.8 * sum(row["time_ns"] for row in report["holders"])
    # psycopg wakes each 100 ms.
    assert [
        row["count"] for row in report["waits"] if (row["name"], row["wait"]) == ("export", "socket")
    ] == [10]


def test_a_view_without_methods_is_charged(wheels_python, postgres, capture):
    rows = serve(capture, wheels_python, postgres, "list_orders")["mine"]["functions"]
    assert (rows[0]["name"], rows[0]["file"]) == ("OrderList", str(SITE))
    assert not any(row["charged"] > rows[0]["charged"] / 50 for row in rows if "lambda" in row["name"])
