"""No command leaves a trace in its target, lends it root's rights, or can be kept from ending."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.interpreters import require
from support.product import (
    PYEBPF,
    WORKLOADS,
    controlled,
    folded,
    let_run,
    record,
    report_of,
    run,
    started,
)
from support.rough import descendants, family, under, unharmed
from support.tmux import Terminal

NAMING = WORKLOADS / "naming.py"
EVERYTHING = ("--async", "--classes", "--native-lines")
BRIEFLY = ("-d", 0.5, "-o", "x.data")
COMMANDS = [
    ("ps",),
    ("doctor", "-p", "PID"),
    ("dump", "-p", "PID"),
    ("heap", "-p", "PID", *BRIEFLY),
    ("dump", "-p", "PID", "--locals", *EVERYTHING),
    ("record", "-p", "PID", *BRIEFLY, "--source", "-e", "cpu-clock,page-faults", *EVERYTHING),
    ("record", "-p", "PID", *BRIEFLY, "--source", "--mode", "wall", "--wakers", *EVERYTHING),
    ("record", "-p", "PID", *BRIEFLY, "--mode", "off-cpu", *EVERYTHING),
    ("record", "-p", "PID", *BRIEFLY, "--mode", "gil-wait", *EVERYTHING),
]


@pytest.fixture(scope="module", params=["debian", "conda-3.9", "conda-3.13"])
def server(request):
    with under(("reserved",), require(request.param), WORKLOADS / "prefork.py", 500) as child:
        yield child.pid


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: " ".join(map(str, words)))
def test_workers_go_on_sharing_their_memory(words, server, tmp_path):
    with unharmed(server):
        run(*(server if word == "PID" else word for word in words), cwd=tmp_path)


@pytest.mark.full
def test_nor_do_the_agent_and_top_unshare_it(server, tmp_path):
    flags = ("-p", server, "--mode", "wall", "--wakers", "--async", "--classes")
    with unharmed(server):
        run("agent", *flags, "--dir", tmp_path, prefix=("timeout", "--preserve-status", 1.5))
        with contextlib.closing(Terminal(tmp_path)) as terminal:
            terminal.run(" ".join(map(str, (PYEBPF, "top", *flags, "--awaiting"))))
            terminal.wait_for(r"% .*\bpark\b")
            terminal.keys("q")
            terminal.wait_for(r"^\$$")


@pytest.mark.parametrize("name", ["debian", "conda-3.9", "conda-3.13"])
def test_a_forked_worker_shows_its_tasks_and_greenlets(name, capture):
    """It has none of the interpreter's constants in memory, and none may be brought in."""
    with under((), require(name), WORKLOADS / "prefork.py", 20) as child:
        worker = descendants(child.pid)[-1]
        run("record", "-p", worker, "-d", 0.5, "--mode", "wall", "--async", "-o", capture)
    elapsed = report_of(capture)["duration_ns"] / 1e3
    profile = folded(capture, "--awaiting", "--frames", "python")
    assert profile.through("wait").through("handle").total == pytest.approx(20 * elapsed, rel=0.02)
    assert profile.through("park").total == pytest.approx(20 * elapsed, rel=0.02)


@pytest.mark.full
def test_a_program_that_starts_children_without_pause(capture):
    program = "import subprocess\nprint(flush=True)\nwhile True: subprocess.run(['true'])"
    with family(require("debian").executable, "-c", program) as child:
        run("record", "-p", child.pid, "-F", 499, "-d", 3, "-o", capture)
    assert folded(capture).through("run").total > 50


@pytest.mark.full
def test_a_recording_at_its_memory_limit_ends_with_the_job(capture):
    # The limit is checked now and then, so the last children work in a library that is new by then.
    job = """import subprocess, sys
input("\\n")
for _ in range(50): subprocess.run([sys.executable, "-c", "import ssl, sqlite3"])
for _ in range(5): subprocess.run([sys.executable, "-c", "import bz2; bz2.compress(b'ab' * 200000)"])
input("\\n")"""
    flags = ("--mode", "wall", "-F", 4999, "--memory-limit", "1M")
    with (
        family(require("debian").executable, "-c", job) as child,
        controlled(capture, [child.pid], flags),
    ):
        print(file=child.stdin, flush=True)
        child.stdout.readline()
    counters = report_of(capture)["counters"]
    assert 0 < counters["full.memory"] < counters["taken"]


@pytest.fixture
def public():
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.mark.parametrize(("folder", "file"), [(0o755, 0o600), (0o700, 0o644), (0o750, 0o640), (0o755, 0o644)])
def test_source_is_read_with_the_rights_that_the_process_has_now(folder, file, public, capture):
    (path := public / "app.py").write_text(
        "def spin(seconds):\n    end = 0  # private\n    pass  # private\n"
    )
    path.chmod(file)
    public.chmod(folder)
    command = (require("debian").executable, NAMING, "as_nobody", path)
    done = record(capture, *command, hz=499, flags=["--source"], stdin=subprocess.DEVNULL)
    path.unlink()
    may_read = done.stdout.split()[-1] == "True"
    assert may_read == ((folder, file) == (0o755, 0o644))
    assert ("# private" in run("report", capture, "--annotate", "spin").stdout) == may_read


def test_without_the_right_to_change_user_no_source_is_read_and_that_is_said(public, capture):
    (path := public / "app.py").write_text("def spin(seconds):\n    end = 0  # public\n    pass  # public\n")
    user = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
    program = f"print(flush=True); exec(compile('def spin():\\n while 1: pass\\nspin()', '{path}', 'exec'))"
    with started(*user, require("debian").executable, "-c", program, cwd="/") as child:
        flags = ("-p", child.pid, "-d", 0.3, "--source", "-o", capture)
        done = run("record", *flags, prefix=("setpriv", "--bounding-set=-setuid,-setgid"))
    assert "add CAP_SETUID and CAP_SETGID" in done.stderr
    assert "# public" not in run("report", capture, "--annotate", "spin").stdout


@pytest.mark.full
def test_many_names_for_a_large_file_hold_nothing_up(tmp_path, capture):
    (path := tmp_path / "large.py").write_text("# a line\n" * 900_000)
    with (
        started(require("debian").executable, NAMING, "in_many_spellings", path) as child,
        controlled(capture, [child.pid]),
    ):
        print(file=child.stdin, flush=True)
        let_run(child.pid, 3)
    report = report_of(capture)
    assert report["counters"]["unreadable.sources"] and not report["counters"].get("lost")
    assert folded(capture).through("spin").total > 100


@pytest.mark.full
def test_source_on_a_hung_mount_costs_no_other_file_its_text(mounted, tmp_path, capture):
    mount, server = mounted
    (path := tmp_path / "app.py").write_text("def spin(seconds):\n    end = 0  # fine\n    pass  # fine\n")
    python = require("debian").executable
    hung = [mount / f"{number}/app.py" for number in range(20)]
    with (
        started(python, NAMING, "in_turn", *hung) as first,
        started(python, NAMING, "in_turn", path) as second,
    ):
        server.send_signal(signal.SIGSTOP)
        with controlled(capture, [first.pid, second.pid], ["--source"]):
            for child in (first, second):
                print(file=child.stdin, flush=True)
                let_run(child.pid, 0.7)
    path.unlink()
    assert "# fine" in run("report", capture, "--annotate", "spin", "--pid", second.pid).stdout
    assert folded(capture, "--pid", first.pid).through("spin").total > 60
    assert report_of(capture)["counters"]["unreadable.sources"]
