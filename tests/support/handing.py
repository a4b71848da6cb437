"""Judges who is charged with the jobs of tests/workloads/handing.py."""

import json

import pytest
from support.product import WORKLOADS, controlled, folded, functions
from support.rough import family, under
from support.sampling import Steal

HANDING = WORKLOADS / "handing.py"


def play(capture, python, words, conditions=(), flags=("--async",)):
    # A spawned worker imports its parent's script, which must then be the workload itself.
    with (
        under(conditions, python, HANDING, *words)
        if conditions
        else family(python.executable, HANDING, *words) as child,
        controlled(capture, [child.pid], ("-F", 499, *flags)),
    ):
        print(file=child.stdin, flush=True)
        return json.loads(child.stdout.readline())


def calls(stack, name):
    return any(function.split(".")[-1] == name for function in functions(stack))


def expect_true_askers(capture, spent, all_are_known):
    """Under 2% of the jobs' time goes to the wrong line. Each line may also have to get its share of it."""
    jobs = folded(capture, "--mode", "cpu", "--pools", "caller").where(
        lambda stack: "<timeit-src>" in str(stack)
    )
    jobs.expect_share(lambda stack: not calls(stack, "first" if calls(stack, "repeat") else "second"), 0.98)
    assert not folded(capture, "--mode", "cpu").where(lambda stack: "inferred" in str(stack)).total
    whole = sum(spent.values())
    for line, seconds in spent.items() if all_are_known else ():
        share = jobs.where(lambda stack, line=line: calls(stack, line)).total / jobs.total
        assert share == pytest.approx(seconds / whole, abs=0.05 + Steal.seconds() / whole), line
