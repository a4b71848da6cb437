"""What the benchmarks share: starting things, and reading their CPU time and memory from /proc."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.interpreters import CACHE, require, require_tool
from support.product import OWN_PID_NAMESPACE, PYEBPF, ROOT, WORKLOADS, run, started

__all__ = ["CACHE", "PYEBPF", "ROOT", "WORKLOADS", "require", "require_tool", "run", "started"]

# A background job inherits an ignored SIGINT, and its children must be able to get one.
signal.signal(signal.SIGINT, signal.default_int_handler)

HERE = Path(__file__).resolve().parent
FLOOR = ROOT / "build/tests/bench/floor"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextlib.contextmanager
def running(*command, cpu=None, stop=signal.SIGINT, **options):
    pin = () if cpu is None else ("taskset", "-c", cpu)
    with subprocess.Popen([str(word) for word in (*pin, *command)], **{**QUIET, **options}) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)


def await_file(path, process):
    while not path.exists():
        assert process.poll() is None, f"{process.args} ended early"
        time.sleep(0.002)


def enter_own_pid_namespace():
    """Whole-host runs must see only what we start."""
    if os.getpid() != 1:
        os.execvp("unshare", [*OWN_PID_NAMESPACE, sys.executable, *sys.argv])


def cpu_ns(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def descriptors(pid):
    texts = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            texts.append(path.read_text())
    return texts


def field(text, name):
    match = re.search(rf"^{name}:\s*(\d+)", text, re.M)
    return int(match[1]) if match else 0


def bpf_ns(pid):
    """The time in a process's BPF programs, while `floor 0` runs."""
    programs = [text for text in descriptors(pid) if field(text, "prog_type")]
    return sum({field(text, "prog_id"): field(text, "run_time_ns") for text in programs}.values())


def memory_mb(pid):
    """RSS and BPF maps. Maps that are also mapped count twice, so this errs on the high side."""
    maps = {field(text, "map_id"): field(text, "memlock") for text in descriptors(pid)}
    maps.pop(0, None)
    return field(Path(f"/proc/{pid}/status").read_text(), "VmRSS") / 1024, sum(maps.values()) / 2**20


def report(capture, binary=PYEBPF):
    return json.loads(
        subprocess.run([binary, "report", capture, "--json"], capture_output=True, check=True).stdout
    )


def table(header, rows):
    print()
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
    sys.stdout.flush()
