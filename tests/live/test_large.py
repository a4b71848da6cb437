"""A library that is read in parts, and the Python-only commands that need few of its tables."""

import subprocess
import sys

import pytest
from support.interpreters import require
from support.product import TABLE_NOT_READY, WORKLOADS, Profile, folded, names, run, started

# The collector calls the finalizer, which goes through the library and back into Python.
CLIMBER = """
import ctypes, gc, sys
def summit():
    print("ready", flush=True)
    while True: pass
class Cycle:
    def __del__(self):
        ctypes.CDLL(sys.argv[1]).climb(ctypes.CFUNCTYPE(ctypes.c_int)(summit))
cycle = Cycle(); cycle.me = cycle; del cycle
gc.collect()
"""
LINKS = ["climb", *(f"link_{number}" for number in range(48))]
PYTHON_VIEW = ["<module>", "[gc]", "Cycle.__del__", "summit"]

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.so"
    source = subprocess.check_output([sys.executable, WORKLOADS / "large_library.py"])
    flags = ["-O1", "-fomit-frame-pointer", "-fno-toplevel-reorder", "-shared", "-fPIC"]
    subprocess.run(["gcc", *flags, "-o", path, "-xc", "-"], input=source, check=True)
    return path


@pytest.fixture
def climber(library):
    with started(require("conda-3.13").executable, "-c", CLIMBER, library) as child:
        yield child.pid


def test_bpf_walks_through_parts_that_were_added_while_it_ran(climber, capture):
    run("record", "-p", climber, "-F", 499, "-d", 2, "-o", capture)
    profile = folded(capture, "--frames", "all").where(lambda stack: TABLE_NOT_READY not in stack)
    profile.expect_always(
        lambda stack: names(stack)[0] == "_start" and [n for n in names(stack) if n in LINKS] == LINKS,
        at_least=20,
    )


def test_a_python_only_dump_can_focus_on_a_native_function(climber):
    assert "summit" in run("dump", "-p", climber, "--frames", "python", "--focus", "link_47").stdout


def test_a_python_only_recording_keeps_its_markers(climber, tmp_path):
    output = tmp_path / "python.folded"
    run("record", "-p", climber, "-F", 499, "-d", 2, "--frames", "python", "-o", output)
    profile = Profile.parse(output.read_text())
    profile.expect_always(lambda stack: [n for n in PYTHON_VIEW if n in names(stack)] == names(stack), 20)
    assert profile.where(lambda stack: names(stack) == PYTHON_VIEW).total >= 20, profile
