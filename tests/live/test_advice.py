"""What people type is taken, no guess is stated as a fact, and advice works when it is followed."""

import json
import os
import re

import pytest
from support.interpreters import require, require_tool
from support.product import OWN_PID_NAMESPACE, WORKLOADS, folded, run, started

BUSY = WORKLOADS / "busy.py"


@pytest.fixture
def target():
    with started(require("debian").executable, BUSY, "working", 100) as child:
        yield child


@pytest.mark.parametrize("words", [["-p", "{} {}"], ["-p", "{}\n{}\n"], ["-p", "{0}", "{1}"], ["{0}", "{1}"]])
@pytest.mark.full
def test_pids_as_pgrep_gives_them(words, target, capture):
    with started(require("debian").executable, BUSY, "second", 100) as other:
        pids = [word.format(target.pid, other.pid) for word in words]
        assert "at 1000 Hz" in run("record", *pids, "-F", "1k", "-d", 0.3, "-o", capture).stderr
        assert len(json.loads(run("dump", *pids, "--json").stdout)["processes"]) == 2
    assert folded(capture).through("working").total
    assert folded(capture).through("second").total


def test_a_threads_id_stands_for_its_process(capture):
    with started(require("debian").executable, WORKLOADS / "pollers.py", 1, 0) as child:
        (tid,) = set(os.listdir(f"/proc/{child.pid}/task")) - {str(child.pid)}
        done = run("record", "-p", tid, "--mode", "wall", "-d", 0.2, "-o", capture)
    assert (
        "poller-0"
        in run(*re.search(r"'pyebpf (report .*?)'", done.stderr)[1].split(), capture, "--json").stdout
    )


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("--rate", "-F"),
        ("--rate=10", "-F"),
        ("--idle", "--mode wall"),
        ("--subprocesses", "--no-children"),
        ("-g", "--gil"),
    ],
)
@pytest.mark.full
def test_other_profilers_flags_get_our_spelling(theirs, ours, target, capture):
    done = run("record", "-p", target.pid, theirs, check=False)
    assert done.returncode == 2
    assert ours in done.stderr
    run(
        "record",
        "-p",
        target.pid,
        *ours.split(),
        *(["10"] if ours == "-F" else []),
        "-d",
        0.05,
        "-o",
        capture,
    )


def test_a_suffix_in_capitals(target, tmp_path):
    run("record", "-p", target.pid, "-d", 0.2, "-o", tmp_path / "X.SVG")
    assert "<svg" in (tmp_path / "X.SVG").read_text()


@pytest.mark.parametrize("name", ["x.json", "x.txt"])
@pytest.mark.full
def test_a_capture_under_a_misleading_name(name, target, tmp_path):
    flags = ("record", "-p", target.pid, "-F", 999, "-d", 0.2, "-o", tmp_path / name)
    advice = re.search(r"will be a capture and not .* add (-f \w+)", run(*flags).stderr)
    assert folded(tmp_path / name).total
    assert "warning" not in run(*flags, *advice[1].split()).stderr.partition("samples")[0]
    assert "working" in (tmp_path / name).read_text()


def test_a_name_that_matches_nothing_gets_the_near_ones(capture):
    def record_named(name):
        script = f'{require("debian").executable} {BUSY} working 100 | (read -r _; "$@"; kill 0)'
        prefix = (*OWN_PID_NAMESPACE, "setsid", "-w", "sh", "-c", script, "sh")
        return run(
            "record", "--comm", name, "-F", 999, "-d", 0.3, "-o", capture, prefix=prefix, check=False
        ).stderr

    said = record_named("Python")
    assert "idle" not in said
    record_named(re.search(r"--comm could take '(.*?)'", said)[1])
    assert folded(capture).through("working").total


@pytest.mark.full
def test_pypy_gets_native_stacks(capture):
    with started(require_tool("pypy3"), BUSY, "working", 100) as child:
        done = run("record", "-p", child.pid, "-F", 999, "-d", 0.5, "-o", capture)
    assert "it is PyPy and not CPython" in done.stderr
    assert folded(capture).total > 50


@pytest.mark.parametrize("limit", [20, 38, 40, 42, 44, 48])
def test_too_few_descriptors_are_named_as_the_cause(limit, target, capture):
    prefix = ("setpriv", "--bounding-set=-sys_resource", "prlimit", f"--nofile={limit}")
    done = run("record", "-p", target.pid, "-d", 0.2, "-o", capture, prefix=prefix, check=False)
    assert done.returncode == 0 or "ulimit -n" in done.stderr, done.stderr
    assert done.returncode or limit > 20
    assert not re.search("verifier|is not Python", done.stderr)
