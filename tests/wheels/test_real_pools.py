"""The pools of PyPI's polars, NumPy, scikit-learn and PyTorch."""

import json
from pathlib import Path

from support.product import folded, functions, record
from support.sampling import samples_of

PROGRAM = Path(__file__).with_name("pooled_libraries.py")
MARKER = "[pool thread, caller inferred]"


def runs(function):
    return lambda stack: any(name.split(".")[-1] == function for name in functions(stack))


def test_each_functions_share_is_that_of_its_process_time(wheels_python, tmp_path):
    capture = tmp_path / "pools.data"
    spent = json.loads(record(capture, wheels_python, PROGRAM, "in_turn", hz=499).stdout)
    profile = folded(capture, "--pools", "caller")
    found = {function: profile.where(runs(function)).total for function in spent}
    for function, seconds in spent.items():
        assert found[function] == samples_of(seconds, 499), function


def test_two_threads_in_two_libraries(wheels_python, tmp_path):
    capture = tmp_path / "pools.data"
    record(capture, wheels_python, PROGRAM, "at_once", hz=199)
    pooled = folded(capture, "--pools", "caller").through(MARKER)
    for library, wrong in (("polars", "with_numpy"), ("openblas", "with_polars")):
        work = pooled.where(lambda stack, name=library: name in "".join(stack[stack.index(MARKER) :]))
        work.expect_share(lambda stack, wrong=wrong: not runs(wrong)(stack), 0.98, at_least=40)
