"""What `pyebpf heap` and -e exceptions cost, and how true the estimate of exceptions is."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from meter import HERE, PYEBPF, field, memory_mb, table
from support.product import controlled, report_of, started

ROUNDS = 7


def progress(child):
    print(file=child.stdin, flush=True)
    return tuple(map(float, child.stdout.readline().split()))


def rate(child, action):
    done, began = progress(child)
    result = action()
    more, ended = progress(child)
    return (more - done) / (ended - began), result


def quartiles(ratios):
    return " / ".join(f"{ratio:.3f}" for ratio in statistics.quantiles(ratios, n=4))


def pss_mb(pid):
    return int(field(Path(f"/proc/{pid}/smaps_rollup").read_text(), "Pss_Anon")) / 1024


def read_heap(pid):
    began = time.monotonic()
    with subprocess.Popen(
        ["taskset", "-c", "0", PYEBPF, "heap", str(pid), "--json"], stdout=subprocess.PIPE
    ) as reader:
        heap = json.load(reader.stdout)
        usage = os.wait4(reader.pid, 0)[2]
    return heap["objects"], time.monotonic() - began, usage.ru_maxrss / 1024


def heap_row(objects, rounds):
    with started("taskset", "-c", 1, sys.executable, HERE / "held.py", objects, "") as child:
        before, ratios, results = pss_mb(child.pid), [], []
        for _ in range(rounds):
            alone = rate(child, lambda: time.sleep(1))[0]
            during, result = rate(child, lambda: read_heap(child.pid))
            ratios.append(2 * during / (alone + rate(child, lambda: time.sleep(1))[0]))
            results.append(result)
        found, seconds, megabytes = map(statistics.median, zip(*results, strict=True))
        return [
            found,
            seconds,
            megabytes,
            memory_mb(child.pid)[0],
            pss_mb(child.pid) - before,
            quartiles(ratios),
        ]


def exceptions_row():
    ratios, shares = [], []
    with (
        tempfile.TemporaryDirectory() as directory,
        started(sys.executable, HERE / "held.py", 0, "raising") as child,
    ):
        capture = Path(directory, "capture")
        for _ in range(ROUNDS):
            alone = rate(child, lambda: time.sleep(2))[0]
            with controlled(capture, [child.pid], ("-e", "exceptions")):
                during = rate(child, lambda: time.sleep(6))[0]
            ratios.append(2 * during / (alone + rate(child, lambda: time.sleep(2))[0]))
            report = report_of(capture)
            shares.append(report["exceptions"][0]["count"] / (during * report["duration_ns"] / 1e9))
    return [round(alone), quartiles(ratios), quartiles(shares)]


if __name__ == "__main__":
    sizes = [int(word) for word in sys.argv[1:]] or [1_000_000, 10_000_000]
    header = [
        "Objects",
        "Seconds",
        "Our peak, MB",
        "Its RSS, MB",
        "Its PSS gains, MB",
        "Its speed: quartiles",
    ]
    table(header, [heap_row(size, ROUNDS if size <= 10**7 else 2) for size in sizes])
    table(["Exceptions a second", "Its speed: quartiles", "Estimate ÷ truth: quartiles"], [exceptions_row()])
