"""What it costs to read a capture in which no two stacks are alike, and to dump a long chain of tasks."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from meter import PYEBPF, started, table
from support.capture import MS, Capture, Tag, py, uleb
from support.product import WORKLOADS

DEPTH = 40


def write_capture(path: Path, samples: int) -> None:
    rng = random.Random(1)
    capture = Capture(period=MS)
    frames = [capture.frame(py(f"f{i // 3}", 2 + i % 3, f"/srv/module_{i // 60}.py")) for i in range(3000)]
    # Stacks are written without interning, which would take more memory here than in the reader.
    calls = [bytes([Tag.STACK, len(body)]) + body for body in (uleb(1, frame) for frame in frames)]
    for sample in range(samples):
        capture.record(Tag.STACK, uleb(sample * DEPTH + 1, rng.choice(frames)))
        capture.add_records(b"".join(rng.choices(calls, k=DEPTH - 1)))
        capture.add_stack((sample + 1) * DEPTH)
    capture.write(path)


def cost(*command: object) -> list[float]:
    """Peak RSS and output in MB, and seconds."""
    began = time.monotonic()
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen([str(word) for word in command], stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, command
        return [usage.ru_maxrss / 1024, output.tell() / 2**20, time.monotonic() - began]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="another build, to measure on the same inputs")
    parser.add_argument("--samples", type=int, default=690_000)
    parser.add_argument("--capture", type=Path, help="keep the capture here, or use the one that is")
    args = parser.parse_args()
    builds = {"pyebpf": PYEBPF} | ({"baseline": args.baseline.resolve(strict=True)} if args.baseline else {})
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        capture = args.capture or Path(directory, "random.data")
        if not capture.exists():
            # A child starts with the peak RSS of its parent, so this process has to stay small.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_capture, capture, args.samples).result()
        for words in (["report"], ["export", "-f", "html"]):
            rows += [
                [" ".join(words), name, *cost(binary, *words, capture)] for name, binary in builds.items()
            ]
    for count in (1000, 5000):
        with started(sys.executable, WORKLOADS / "task_chain.py", count) as target:
            words = ["dump", "--async", "--locals", "-p", target.pid]
            rows += [
                [f"dump of {count} tasks", name, *cost(binary, *words)] for name, binary in builds.items()
            ]
    table(["Command", "Build", "Peak RSS, MB", "Output, MB", "Seconds"], rows)


if __name__ == "__main__":
    main()
