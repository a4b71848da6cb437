"""Targets that are hard on a profiler: very many threads, and very many mappings, titles and programs."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from meter import (
    PYEBPF,
    QUIET,
    WORKLOADS,
    await_file,
    cpu_ns,
    enter_own_pid_namespace,
    report,
    require,
    running,
    started,
    table,
)

POLLERS = WORKLOADS / "pollers.py"
# Each prints its rate whenever it is asked to work for half a second.
RESTLESS = """import ctypes, mmap, sys, time
libc, kept = ctypes.CDLL(None), [None] * 500
def maps(n): kept[n % 500] = mmap.mmap(-1, 4096, prot=5 + n % 2 * 2, flags=mmap.MAP_PRIVATE)
def titles(n): libc.prctl(15, b"job %d" % n)
act = globals()[sys.argv[1]]
print(flush=True)
for _ in sys.stdin:
    n, end = 0, time.monotonic() + 0.5
    while time.monotonic() < end: act(n); n += 1
    print(2 * n, flush=True)"""
EXECS = """import os, sys, time
print(flush=True)
start = time.monotonic()
for n in range(750 * 10):
    time.sleep(max(0, start + n / 750 - time.monotonic()))
    os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
print(n / (time.monotonic() - start), flush=True)"""


def timed(*args: object) -> tuple[float, float]:
    """Seconds on the clock and of CPU."""
    began = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen([PYEBPF, *map(str, args)], **QUIET).pid, 0)
    assert status == 0
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime


def threads(capture: Path) -> None:
    rows = []
    for count in (500, 2000, 5000, 20000):
        with started(require("debian").executable, POLLERS, count, 0) as child:
            dump = timed("dump", child.pid)
            wall = timed("record", child.pid, "--mode", "wall", "-d", 3, "-o", capture)
        rows.append([count, *(f"{seconds:.2f}" for seconds in (*dump, *wall))])
    table(["Named threads", "dump, s", "Its CPU, s", "3 s of wall mode, s", "Its CPU, s"], rows)
    with started(require("debian").executable, POLLERS, 1000, 0.1) as child:
        timed("record", child.pid, "--mode", "wall", "-d", 3, "-o", capture)
    counters = report(capture)["counters"]
    share = 100 - 100 * counters.get("unsampled_ns", 0) / counters["time_ns"]
    print(f"\n1,000 threads at 10 Hz: {share:.1f}% of the time has a stack")


def rate_of(child: subprocess.Popen) -> int:
    print(file=child.stdin, flush=True)
    return int(json.loads(child.stdout.readline()))


def restless(capture: Path) -> None:
    rows = []
    for act in ("maps", "titles"):
        alone, watched = [], []
        with started("taskset", "-c", 0, require("debian").executable, "-c", RESTLESS, act) as child:
            for _ in range(9):
                alone.append(rate_of(child))
                capture.unlink(missing_ok=True)
                with running(PYEBPF, "record", child.pid, "-o", capture, cpu=0) as recorder:
                    await_file(capture, recorder)
                    rate_of(child), rate_of(child)
                    watched.append(rate_of(child))
        loss = 100 - 100 * statistics.median(ours / own for ours, own in zip(watched, alone, strict=True))
        rows.append([act, round(statistics.median(alone)), loss])
    table(["On pyebpf's CPU, the target makes", "A second", "It loses, %"], rows)


def execs(directory: Path) -> None:
    with running(PYEBPF, "agent", "--dir", directory) as agent:
        await_file(directory / "pyebpf.prom", agent)
        # By then it has read the kernel's symbols.
        time.sleep(2)
        with started(sys.executable, "-c", EXECS) as one, started(sys.executable, "-c", EXECS) as other:
            began, before = time.monotonic_ns(), cpu_ns(agent.pid)
            rate = float(one.stdout.readline()) + float(other.stdout.readline())
            share = 100 * (cpu_ns(agent.pid) - before) / (time.monotonic_ns() - began)
    print(f"\nBeside {rate:,.0f} execs a second, the agent takes {share:.1f}% of a core")


if __name__ == "__main__":
    enter_own_pid_namespace()
    with tempfile.TemporaryDirectory() as name:
        for part, path in ((threads, "capture"), (restless, "capture"), (execs, "history")):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(name, path))
