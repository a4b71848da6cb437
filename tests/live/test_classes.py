"""--classes names each method for the class of its self or cls."""

import json

import pytest
from support import interpreters
from support.product import WORKLOADS, folded, functions, record, report_of, run
from support.sampling import expect_shares

STEADY = {"plain", "in_cell", "generator", "made"}
CLASSES = {"Small", "Medium", "Large"}


def method_of(stack) -> tuple[str, str]:
    """The class and the name of the function that the module has called."""
    owner, _, name = functions(stack)[1].rpartition(".")
    return owner, name


@pytest.mark.parametrize(
    "build", ["conda-3.5", "pyenv-3.8", "debian", "pyenv-3.13", "conda-3.14t", "conda-3.15"]
)
def test_subclasses_split_as_their_timers_do_and_no_class_is_wrong(build, capture):
    python = interpreters.require(build)
    spent = json.loads(
        record(capture, python.executable, WORKLOADS / "subclasses.py", 1, flags=["--classes"]).stdout
    )
    burning = folded(capture).where(lambda stack: functions(stack)[-1:] == ["burn"])
    steady = burning.where(lambda stack: method_of(stack)[1] in STEADY)
    others = burning.where(lambda stack: method_of(stack)[1] not in STEADY)
    others.expect_always(lambda stack: method_of(stack)[0] in ("", "Base"))
    steady.expect_always(lambda stack: method_of(stack)[0] in CLASSES)
    found = {name: steady.where(lambda stack, name=name: method_of(stack)[0] == name).total for name in spent}
    expect_shares(found, spent, at_least=2000)

    assert "Defined as Base.plain" in run("report", capture, "--annotate", "Large.plain").stdout
    assert {method_of(stack)[1] for stack in folded(capture, "--focus", "Base.made").stacks} == {"made"}


def test_it_is_off_by_default(capture):
    record(capture, interpreters.require("debian").executable, WORKLOADS / "subclasses.py", 0.2)
    assert folded(capture).through("Base.plain").total
    assert not folded(capture).through("Large.plain").total


@pytest.mark.parametrize("build", ["pyenv-3.8", "debian", "conda-3.12", "conda-3.14", "conda-3.15"])
def test_a_class_that_inherits_is_charged_and_a_decorator_is_not(build, capture):
    command = (interpreters.require(build).executable, WORKLOADS / "whose.py")
    spent = json.loads(record(capture, *command, hz=999, flags=["--classes"]).stdout)
    rows = {row["name"]: row for row in report_of(capture)["mine"]["functions"]}
    matching = folded(capture).where(lambda stack: "get_matching_blocks" in str(stack))
    found = {name: matching.through(f"{name}.get_matching_blocks").total for name in ("Coarse", "Fine")}
    assert all(rows[name]["charged"] >= found[name] > 0 for name in found)
    assert rows["Fine"]["file"] == str(command[1])
    expect_shares({**found, "search": rows["search"]["charged"]}, spent, at_least=500)
    assert rows["search"]["mostly_in"] == "get_close_matches (difflib)"
