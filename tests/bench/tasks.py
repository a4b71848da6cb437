"""What --async costs with many tasks or greenlets: the recorder's CPU, and how long dump takes."""

import tempfile
import time
from pathlib import Path

from meter import CACHE, PYEBPF, WORKLOADS, await_file, cpu_ns, report, require, run, running, started, table

GREENLETS = """
import gevent, sys
jobs = [gevent.spawn(lambda: gevent.sleep(1000)) for _ in range(int(sys.argv[1]) - 1)]
gevent.sleep(0)
print("parked", flush=True)
gevent.joinall(jobs)
"""
SECONDS = 5


def share_of_a_core(pid: int, capture: Path, *flags: str) -> float:
    capture.unlink(missing_ok=True)
    with running(PYEBPF, "record", pid, "--mode", "wall", "-o", capture, *flags) as recorder:
        await_file(capture, recorder)
        # By then it has read the kernel's symbols.
        time.sleep(2)
        began, before = time.monotonic_ns(), cpu_ns(recorder.pid)
        time.sleep(SECONDS)
        return 100 * (cpu_ns(recorder.pid) - before) / (time.monotonic_ns() - began)


def dump_seconds(pid: int, *flags: str) -> str:
    began = time.monotonic()
    run("dump", pid, "--frames", "python", "--async", *flags)
    return f"{time.monotonic() - began:.2f}"


def measure(title: str, command: list[object], count: int, capture: Path) -> list[object]:
    with started(*command, count) as child:
        plain = share_of_a_core(child.pid, capture)
        sampled = share_of_a_core(child.pid, capture, "--async")
        dumps = [dump_seconds(child.pid), dump_seconds(child.pid, "--locals")]
    found = report(capture)
    return [f"{count:,} {title}", plain, sampled, found["awaiting"]["total"] / found["duration_ns"], *dumps]


if __name__ == "__main__":
    cases = [
        (f"tasks, {name}", [require(name).executable, WORKLOADS / "many_tasks.py"], count)
        for name, count in (("debian", 10), ("debian", 10000), ("conda-3.15", 10000))
    ]
    cases.append(("greenlets", [CACHE / "python/wheels/bin/python", "-c", GREENLETS], 10000))
    with tempfile.TemporaryDirectory() as directory:
        table(
            [
                "Waiting",
                "Wall mode, % of a core",
                "With --async",
                "Seen at once",
                "dump --async, s",
                "With --locals",
            ],
            [measure(*case, Path(directory, "capture")) for case in cases],
        )
