"""What needs the real sampler: top in a terminal, names from a real build, and diff on real recordings."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from formats.planted import PYEBPF, as_json, folded, run
from support.interpreters import missing, require, require_tool
from support.tmux import Terminal

# The functions take turns so often that a change in the machine's speed slows them alike.
WORKLOAD = """
import sys, threading, time
def heavy(n):
    for _ in range(n): pass
def light(n):
    for _ in range(n): pass
def other(n):
    for _ in range(n): pass
def nap():
    time.sleep(1000)
def serve(work, odd):
    while time.process_time() < float(sys.argv[2]):
        for _ in range(50): heavy(work); light(10_000); other(10_000); odd(5_000)
def odd(n):
    for _ in range(n): pass
odd.__code__ = odd.__code__.replace(co_qualname="odd\\x1b[2J\\n計算")
threading.Thread(target=nap, name="napper", daemon=True).start()
print(flush=True)
serve(int(sys.argv[1]), odd)
"""

CYTHON = """
cdef double spin_c(long n):
    cdef double x = 0
    for i in range(n):
        x = x * 0.5 + 1
    return x
cdef class Vec:
    cdef double norm(self): return spin_c(10_000_000) + 1
    def dot_all(self): return self.norm()
def first(): pass
def second(): pass
def load_data():
    for _ in range(30):
        Vec().dot_all()
"""


@pytest.fixture(autouse=True)
def root() -> None:
    if os.geteuid():
        missing("sampling needs root")


@pytest.fixture
def target() -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        [sys.executable, "-c", WORKLOAD, "20000", "inf"], stdout=subprocess.PIPE
    ) as process:
        assert process.stdout and process.stdout.readline()
        yield process
        process.kill()


def open_top(terminal: Terminal, target: subprocess.Popen[bytes], options: str = "") -> None:
    top = f"sh -c 'ulimit -c 0; echo $$ >pid; exec {PYEBPF} top -p {target.pid} {options}'"
    terminal.run(f"stty -g >modes; {top}; echo status $?")
    terminal.wait_for("q quit")


def assert_clean_exit(terminal: Terminal, status: int) -> None:
    assert "q quit" not in terminal.wait_for(f"^status {status}$")
    assert terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "0 1 0\n"
    terminal.run("stty -g | cmp - modes; echo modes $?")
    terminal.wait_for("modes 0$")


def test_top(terminal: Terminal, target: subprocess.Popen[bytes]) -> None:
    open_top(terminal, target, "-F 999")
    screen = terminal.wait_for(r"HOTTEST LINE +MOSTLY IN\n.* heavy +<string>:4")
    assert r"odd\x1b[2J\x0a計算" in screen and re.search(r"GIL held \d+% of the time", screen)

    terminal.keys("2", "Space", "s")
    terminal.wait_for(r"(?s)PAUSED.*by total.*HOTTEST LINE\n[^\n]* (<module>|serve) ")
    terminal.keys("/", "LIGHT", "Enter")
    assert "heavy" not in terminal.wait_for("/LIGHT$")
    terminal.keys("Enter")
    terminal.wait_for(r"(?s)Callers of light.*100.0% .* serve +<string>:13")
    terminal.keys("Enter")
    terminal.wait_for(r"(?s)Callers of serve.*<module>")
    terminal.keys("Left", "Left", "Left", "Space", "4")
    terminal.wait_for("PAUSED", present=False)
    terminal.wait_for(rf"100.0% .* {target.pid} +3\.")
    terminal.keys("Enter", "?")
    terminal.wait_for("Any key goes back")
    terminal.keys("x", "2")
    terminal.wait_for(f"(?s)In pid {target.pid}.*KERNEL")

    terminal.tmux("resize-window", "-x", "5", "-y", "2")
    terminal.tmux("resize-window", "-x", "60", "-y", "12")
    assert terminal.wait_for(r"SELF +TIME +TOTAL +(INTERP +)?FUNCTION(.*\n){6}q quit").count("\n") == 12
    terminal.tmux("resize-window", "-x", "100", "-y", "30")
    terminal.keys("q")
    assert_clean_exit(terminal, 0)


@pytest.mark.full
def test_top_shows_a_thread_that_never_wakes(terminal: Terminal, target: subprocess.Popen[bytes]) -> None:
    open_top(terminal, target, "--mode wall --window 1")
    terminal.wait_for(r"(?s)WAIT.*^ *(49|50)\.\d% [^\n]* nap ")


@pytest.mark.parametrize(("name", "status"), [("TERM", 0), ("INT", 0), ("QUIT", 131), ("USR1", 138)])
def test_top_leaves_the_terminal_clean(
    terminal: Terminal, target: subprocess.Popen[bytes], tmp_path: Path, name: str, status: int
) -> None:
    open_top(terminal, target)
    os.kill(int((tmp_path / "pid").read_text()), signal.Signals[f"SIG{name}"])
    assert_clean_exit(terminal, status)


def test_top_ends_with_its_target(terminal: Terminal, target: subprocess.Popen[bytes]) -> None:
    assert "needs a terminal" in run("top", "-p", target.pid, status=1).stderr
    open_top(terminal, target)
    target.kill()
    terminal.wait_for("the target has ended")
    assert_clean_exit(terminal, 0)


# Retried: it compares separate runs, and the host's other work may change what each function costs.
@pytest.mark.statistical
@pytest.mark.full
def test_diff_on_real_recordings(tmp_path: Path) -> None:
    """With room for a busy host. test_diff.py holds the close cases, which need no clock."""
    for name, work, padding in (("a", 20_000, ""), ("b", 20_000, "\n" * 7), ("slow", 26_000, "\n" * 3)):
        # CPU time ends it, so a busy host costs no samples.
        run(
            "record",
            "-F",
            9999,
            "-o",
            tmp_path / name,
            "--",
            sys.executable,
            "-c",
            padding + WORKLOAD,
            work,
            2,
        )
    run("diff", "a", "b", "--fail-above", 4, cwd=tmp_path)
    first = as_json("diff", tmp_path / "a", tmp_path / "slow")["functions"][0]
    assert (first["name"], first["self"]["verdict"]) == ("heavy", "slower")


@pytest.mark.full
def test_cython_names_and_recorded_native_lines(tmp_path: Path) -> None:
    python = require("conda-3.13")
    (tmp_path / "fast_math.pyx").write_text(CYTHON)
    subprocess.run([require_tool("cython"), "-3", "fast_math.pyx"], cwd=tmp_path, check=True)
    flags = ["-O0", "-g", "-shared", "-fPIC", *(f"-I{path}" for path in python.include_dirs)]
    subprocess.run([python.cc, *flags, "fast_math.c", "-o", "fast_math.so"], cwd=tmp_path, check=True)
    script = "import fast_math; fast_math.load_data()"
    run("record", "--native-lines", "--", python.executable, "-c", script, cwd=tmp_path)
    (tmp_path / "fast_math.so").unlink()

    stacks = folded(tmp_path / "pyebpf.data")
    hottest = max(stacks, key=stacks.__getitem__)
    names = re.findall(r"(fast_math\.[\w.]+) \(fast_math.so \S+/fast_math.c:\d+\)", hottest)
    # A def function is a wrapper and a body.
    expected = ["load_data", "load_data", "Vec.dot_all", "Vec.dot_all", "Vec.norm", "spin_c"]
    assert names == [f"fast_math.{name}" for name in expected]
