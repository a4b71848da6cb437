"""soak.py MINUTES: records in every mode at once, beside storms of forks, execs and threads.

It is meant for the build with sanitizers, and fails if a recorder does, or if its counters do not add up.
"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from meter import PYEBPF, WORKLOADS, enter_own_pid_namespace, require, run, running, table
from support.product import report_of

EVERYTHING = ("--async", "--classes", "--source", "--native-lines")
MODES = {
    "cpu": ("-e", "cpu-clock,page-faults,raw_syscalls:sys_enter"),
    "wall": ("--wakers", "--requests"),
    "off-cpu": ("--wakers", "--memory-limit", "32M"),
    "gil-wait": ("-F", 99),
}
STORMS = """import asyncio, os, subprocess, sys, threading, time
def fork(): os.waitpid(os.fork() or os._exit(0), 0)
def spawn(): subprocess.run(["true"])
def python(): subprocess.run([sys.executable, "-c", "import asyncio; asyncio.run(asyncio.sleep(0.05))"])
def thread(): threading.Thread(target=time.sleep, args=(0.01,)).start()
act = globals()[sys.argv[1]]
while True: act(); time.sleep(float(sys.argv[2]))"""
PACE = {"fork": 0.01, "spawn": 0.005, "python": 0.3, "thread": 0.002}


def main():
    enter_own_pid_namespace()
    seconds = float(sys.argv[1]) * 60
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for (storm, pause), name in zip(
            PACE.items(), ("pyenv-3.8", "debian", "conda-3.14t", "conda-3.13"), strict=True
        ):
            stack.enter_context(running(require(name).executable, "-c", STORMS, storm, pause))
        stack.enter_context(running(require("conda-3.15").executable, WORKLOADS / "awaits.py", seconds, 0.1))
        recorders = {}
        for mode, flags in MODES.items():
            words = (PYEBPF, "record", "-a", "-d", seconds, "--mode", mode, "-o", directory / mode)
            recorders[mode] = subprocess.Popen([str(word) for word in (*words, *EVERYTHING, *flags)])
        assert {mode: recorder.wait() for mode, recorder in recorders.items()} == dict.fromkeys(MODES, 0)
        rows = []
        for mode in MODES:
            run("report", directory / mode)
            counters = report_of(directory / mode)["counters"]
            taken, *parts = (counters.get(name, 0) for name in ("taken", "stacks", "lost", "not_python"))
            assert taken == sum(parts), counters
            rows.append((mode, taken, *parts))
    table(("Mode", "Taken", "Resolved", "Lost", "Not Python"), rows)


main()
