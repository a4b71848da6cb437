"""--classes names each method for the class of its self or cls."""

import json

import pytest
from support import interpreters
from support.product import WORKLOADS, folded, functions, record, run

STEADY = {"plain", "in_cell", "generator", "made"}
CLASSES = {"Small", "Medium", "Large"}


def method_of(stack) -> tuple[str, str]:
    """The class and the name of the function that the module has called."""
    owner, _, name = functions(stack)[1].rpartition(".")
    return owner, name


@pytest.mark.statistical
@pytest.mark.parametrize(
    "build", ["conda-3.5", "pyenv-3.8", "pyenv-3.11", "pyenv-3.13", "conda-3.14t", "conda-3.15"]
)
def test_subclasses_split_as_their_timers_do_and_no_class_is_wrong(build, capture):
    python = interpreters.require(build)
    spent = json.loads(
        record(capture, python.executable, WORKLOADS / "subclasses.py", 0.8, flags=["--classes"]).stdout
    )
    burning = folded(capture).where(lambda stack: functions(stack)[-1:] == ["burn"])
    steady = burning.where(lambda stack: method_of(stack)[1] in STEADY)
    others = burning.where(lambda stack: method_of(stack)[1] not in STEADY)
    others.expect_always(lambda stack: method_of(stack)[0] in ("", "Base"))
    steady.expect_always(lambda stack: method_of(stack)[0] in CLASSES, at_least=300)
    for name, seconds in spent.items():
        share = steady.where(lambda stack, name=name: method_of(stack)[0] == name).total / steady.total
        assert share == pytest.approx(seconds / sum(spent.values()), abs=0.05), name

    assert "Defined as Base.plain" in run("report", capture, "--annotate", "Large.plain").stdout
    assert {method_of(stack)[1] for stack in folded(capture, "--focus", "Base.made").stacks} == {"made"}


def test_it_is_off_by_default(capture):
    record(capture, interpreters.require("debian").executable, WORKLOADS / "subclasses.py", 0.2)
    assert folded(capture).through("Base.plain").total
    assert not folded(capture).through("Large.plain").total
