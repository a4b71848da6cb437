"""Judges what --async shows of the three tasks of tests/workloads/task_kinds.py."""

import json

import pytest
from support.product import WORKLOADS, let_settle, report_of, run, started

TASK_KINDS = WORKLOADS / "task_kinds.py"


def expect_three_under_their_handler(python, kind, capture):
    with started(python, TASK_KINDS, kind) as child:
        let_settle(child.pid)
        (process,) = json.loads(run("dump", child.pid, "--async", "--json").stdout)["processes"]
        run("record", "-p", child.pid, "-d", 0.5, "-o", capture, "--mode", "wall", "--async")
    stacks = [[frame["name"].split(".")[-1] for frame in task["frames"]] for task in process["tasks"]]
    order = ["query", "handler"]
    assert [[name for name in stack if name in order] for stack in stacks].count(order) == 3
    report = report_of(capture)
    (line,) = report["awaiting"]["lines"]
    assert (line["name"], line["callers"][0]["name"].split(".")[-1]) == ("query", "handler")
    # Their handler is not charged as well.
    assert report["awaiting"]["total"] / report["duration_ns"] == pytest.approx(3, rel=0.02)
