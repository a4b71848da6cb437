"""Tasks in Python, as_completed(), and what a task's frames tell of its wait."""

import json
import time

import pytest
from support.interpreters import require
from support.product import let_settle, report_of, run, started
from support.task_kinds import TASK_KINDS, expect_three_under_their_handler


@pytest.mark.parametrize("kind", ["python", "completed"])
@pytest.mark.parametrize(
    "name", ["pyenv-3.8", "debian", "conda-3.12", "conda-3.13", "conda-3.14t", "conda-3.15"]
)
def test_each_waiting_task_is_charged_once(name, kind, capture):
    expect_three_under_their_handler(require(name).executable, kind, capture)


@pytest.mark.parametrize("name", ["pyenv-3.8", "debian", "conda-3.14"])
def test_peers_ages_and_idle_tasks(name, capture):
    with started(require(name).executable, TASK_KINDS, "sockets") as child:
        own = json.loads(child.greeting)
        let_settle(child.pid)
        least = time.time() - own["since"]
        (process,) = json.loads(run("dump", child.pid, "--async", "--json").stdout)["processes"]
        most = time.time() - own["began"]
        run("record", "-p", child.pid, "-d", 0.3, "-o", capture, "--mode", "wall", "--async")
    tasks = {task["frames"][-2]["name"]: task for task in process["tasks"]}
    peers = {"ask": f"127.0.0.1:{own['port']}", "answer": f"127.0.0.1, a client of port {own['port']}"}
    assert {name: task["peer"] for name, task in tasks.items() if task["peer"]} == peers
    assert least - 0.001 <= tasks["query"]["waited_ns"] / 1e9 <= most + 0.001
    assert tasks["ask"]["waited_ns"] is None

    awaiting = report_of(capture)["awaiting"]
    assert {line["name"]: line["peer"] for line in awaiting["lines"]} == peers | {"query": None}
    assert awaiting["idle"] / awaiting["total"] == pytest.approx(2 / 3, rel=0.02)
