"""The assertions about stacks, and the rule for retries, fail when they should."""

import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from support.interpreters import missing
from support.product import ROOT, TRUNCATED, Profile, WrongStack

RETRIED = """
import pytest
from support.product import Profile

def attempt(name):
    with open("attempts", "a") as log:
        print(name, file=log)
    return Profile.parse("main;other 1")

def test_plain():
    attempt("plain").expect_share(lambda stack: "work" in stack, 0.5)

@pytest.mark.statistical
def test_share():
    attempt("share").expect_share(lambda stack: "work" in stack, 0.5)

@pytest.mark.statistical
def test_wrong():
    attempt("wrong").expect_exact(lambda stack: "work" in stack)
"""

SUITES = """
import pytest

@pytest.mark.parametrize("name", ["debian", "conda-3.13"])
def test_interpreter(name): pass

@pytest.mark.full
def test_slow(): pass
"""


def is_right(stack):
    return stack == ("main", "work")


def test_one_wrong_stack_in_a_million_fails():
    with pytest.raises(WrongStack):
        Profile.parse("main;work 999999\nwork 1").expect_exact(is_right, marked=0.5)


def test_marked_stacks_are_counted_unless_their_marker_is_expected():
    profile = Profile.parse("main;work 98\n[truncated];work 2")
    profile.expect_exact(is_right, marked=0.02)
    with pytest.raises(AssertionError, match="2 of 100 are marked"):
        profile.expect_exact(is_right, marked=0.01)
    with pytest.raises(WrongStack):
        profile.expect_exact(is_right, marked=0.02, despite=(TRUNCATED,))


def test_an_empty_profile_proves_nothing():
    with pytest.raises(AssertionError, match="only 0 of 100"):
        Profile.parse("").expect_exact(is_right)


def run_pytest(directory, source, *flags):
    shutil.copy(ROOT / "tests/conftest.py", directory)
    (directory / "test_planted.py").write_text(source)
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, "-B", "-m", "pytest", *flags]
    return subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, check=False
    )


def test_only_statistical_tests_are_retried_and_never_for_a_wrong_stack(pytestconfig, tmp_path):
    if not pytestconfig.pluginmanager.hasplugin("rerunfailures"):
        missing("python3-pytest-rerunfailures is not installed")
    assert run_pytest(tmp_path, RETRIED).returncode == pytest.ExitCode.TESTS_FAILED
    assert Counter((tmp_path / "attempts").read_text().split()) == {"plain": 1, "share": 3, "wrong": 1}


def test_the_quick_suite_leaves_out_other_interpreters(tmp_path):
    listed = run_pytest(
        tmp_path, SUITES, "-q", "--collect-only", "--disable-warnings", "-m", "not full"
    ).stdout
    assert [line for line in listed.splitlines() if line.startswith("test_planted.py::test_")] == [
        "test_planted.py::test_interpreter[debian]"
    ]
