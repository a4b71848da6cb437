"""CPU per sample: the time in BPF and the profiler's own, checked by the time that the target loses."""

import argparse
import contextlib
import itertools
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from meter import (
    CACHE,
    FLOOR,
    HERE,
    PYEBPF,
    ROOT,
    await_file,
    bpf_ns,
    cpu_ns,
    report,
    require,
    require_tool,
    running,
    started,
    table,
)

HZ, RATES = 999, (19, 99, 999)
WINDOWS, WINDOW = 5, 2
ROUNDS = 3
WARM_UP, SPAN = 1.6, 1.7
SIZE_SPAN = 6
FLOOR_NAME = "empty BPF program"

Command = list[object]
# The samples a second that a profiler achieved, given how long it ran.
Rate = Callable[[float], float]


@dataclass
class Cost:
    """Microseconds."""

    lost: float
    own: float
    longest: float
    in_bpf: float

    @property
    def total(self) -> float:
        return self.lost + self.own


def profilers(
    pid: int, python: Path, hz: int, output: Path, builds: dict[str, Path]
) -> dict[str, tuple[Command, Rate]]:
    spy = [require_tool("py-spy"), "record", "-p", pid, "-f", "raw", "-o", output]

    def folded_rate(seconds: float) -> float:
        return sum(int(line.rpartition(" ")[2]) for line in output.read_text().splitlines()) / seconds

    def austin_rate(_: float) -> float:
        ending = re.search(rb"duration\0(\d+)\0.*errors\0\d+/(\d+)", output.read_bytes()[-200:], re.S)
        assert ending, "Austin did not finish its file"
        return int(ending[2]) / int(ending[1]) * 1e6

    def own(binary: Path) -> tuple[Command, Rate]:
        def rate(_: float) -> float:
            totals = report(output, binary)
            return totals["samples"] / totals["duration_ns"] * 1e9

        return [binary, "record", "-p", pid, "-F", hz, "-o", output], rate

    return {
        FLOOR_NAME: ([FLOOR, hz], lambda _: hz),
        **{name: own(binary) for name, binary in builds.items()},
        "CPython's sampler": (
            [python, "-m", "profiling.sampling", "attach", "-r", hz, "--collapsed", "-o", output, pid],
            folded_rate,
        ),
        "Austin": ([CACHE / "austin/austin", "-i", 1000000 // hz, "-p", pid, "-o", output], austin_rate),
        # It cannot keep up with 999 Hz.
        "py-spy --nonblocking": ([*spy, "-r", 99, "--nonblocking"], folded_rate),
        "py-spy": ([*spy, "-r", 99], folded_rate),
    }


def watch(target: subprocess.Popen, seconds: float) -> tuple[float, float]:
    """Over the next windows: the lower quartile of the share of time lost, and of the longest gap in µs."""
    began = time.monotonic_ns()
    shares, gaps = [], []
    while True:
        start, watched, lost, longest = map(int, target.stdout.readline().split())
        if start >= began:
            shares.append(lost / watched)
            gaps.append(longest / 1000)
        if start + watched > began + seconds * 1e9 and len(shares) > 2:
            return sorted(shares)[len(shares) // 4], sorted(gaps)[len(gaps) // 4]


def measure(target: subprocess.Popen, command: Command, rate_of: Rate) -> Cost:
    alone, _ = watch(target, SPAN * 0.7)
    launched = time.monotonic()
    with running(*command, cpu=0) as profiler:
        time.sleep(WARM_UP)
        began, before, kernel = time.monotonic(), cpu_ns(profiler.pid), bpf_ns(profiler.pid)
        share, longest = watch(target, SPAN)
        ended = time.monotonic()
        assert profiler.poll() is None, f"{command} ended early"
        own = (cpu_ns(profiler.pid) - before) / 1e9 / (ended - began)
        in_bpf = (bpf_ns(profiler.pid) - kernel) / 1e9 / (ended - began)
    # A peer's start-up counts as time without samples, which makes its samples look a few percent dearer.
    rate = rate_of(ended - launched)
    return Cost(max(share - alone, 0) / rate * 1e6, own / rate * 1e6, longest, in_bpf / rate * 1e6)


def in_rounds(names: list[str], cost_of: Callable[[str], Cost]) -> dict[str, Cost]:
    costs: dict[str, list[Cost]] = {name: [] for name in names}
    for number in range(ROUNDS):
        # So that a drift in the machine's speed does not always favour the same one.
        for name in names[:: -1 if number % 2 else 1]:
            costs[name].append(cost_of(name))
    return {name: sorted(runs, key=lambda cost: cost.total)[ROUNDS // 2] for name, runs in costs.items()}


def compare(
    name: str, workload: str, hz: int, chosen: list[str], output: Path, builds: dict[str, Path]
) -> Iterator[list[object]]:
    python = require(name).executable
    with started(
        "taskset", "-c", 1, python, HERE / "target.py", workload, stderr=subprocess.DEVNULL
    ) as target:
        commands = profilers(target.pid, python, hz, output, builds)
        costs = in_rounds(chosen, lambda profiler: measure(target, *commands[profiler]))
    for profiler, cost in costs.items():
        ratio = f"{cost.total / costs['pyebpf'].total:.2f}"
        yield [
            f"{workload}, {name}",
            hz,
            profiler,
            cost.lost,
            cost.own,
            cost.total,
            ratio,
            cost.in_bpf,
            f"{(cost.in_bpf + cost.own) / (costs['pyebpf'].in_bpf + costs['pyebpf'].own):.2f}",
            round(cost.longest),
        ]


def side_by_side(
    pid: int, hz: int, builds: dict[str, Path], directory: Path, warm_up: float, windows: int, window: float
) -> dict[str, list[tuple[float, float]]]:
    """Microseconds in BPF and of own CPU, for each tick's worth of the target's CPU time in each window.

    The builds record at once, so their ticks interleave and the machine's changes of speed hit all alike.
    """
    with contextlib.ExitStack() as stack:
        recorders = {}
        for number, (build, binary) in enumerate(builds.items()):
            capture = directory / f"{number}.data"
            capture.unlink(missing_ok=True)
            recorders[build] = stack.enter_context(
                running(binary, "record", "-p", pid, "-F", hz, "-o", capture, cpu=0)
            )
        for number, recorder in enumerate(recorders.values()):
            await_file(directory / f"{number}.data", recorder)
        time.sleep(warm_up)
        marks = []
        for number in range(windows + 1):
            time.sleep(window if number else 0)
            spent = {build: (bpf_ns(one.pid), cpu_ns(one.pid)) for build, one in recorders.items()}
            marks.append((cpu_ns(pid) * hz / 1e6, spent))
    return {
        build: [
            ((new[build][0] - old[build][0]) / (end - start), (new[build][1] - old[build][1]) / (end - start))
            for (start, old), (end, new) in itertools.pairwise(marks)
        ]
        for build in builds
    }


def application(
    name: str, command: Command, builds: dict[str, Path], directory: Path
) -> Iterator[list[object]]:
    # With PyTorch, the first sights of its code are what counts.
    plans = [(99, 0, 1, 5)] * 3 if name == "torch" else [(hz, 2, WINDOWS, WINDOW) for hz in RATES]
    with started("taskset", "-c", 1, *command, stderr=subprocess.DEVNULL) as target:
        threading.Thread(target=target.stdout.read, daemon=True).start()
        for hz, *plan in plans:
            costs = side_by_side(target.pid, hz, builds, directory, *plan)
            for build, windows in costs.items():
                ratios = sorted(
                    sum(ours) / sum(its) for ours, its in zip(costs["pyebpf"], windows, strict=True)
                )
                spread = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
                yield [name, hz, build, *map(statistics.median, zip(*windows, strict=True)), spread]


def sizes(mode: str, builds: dict[str, Path], directory: Path) -> Iterator[list[object]]:
    """Every build records the same threads at the same time, as they contend for the GIL."""
    workload = (require("debian").executable, ROOT / "tests/fixtures/shop.py", "threads", 600)
    captures = {build: directory / f"{build}.data" for build in builds}
    with started(*workload) as target, contextlib.ExitStack() as stack:
        flags = ("--mode", mode, "-p", target.pid, "-F", HZ, "-d", SIZE_SPAN)
        recorders = [
            stack.enter_context(running(binary, "record", *flags, "-o", captures[build]))
            for build, binary in builds.items()
        ]
        assert all(recorder.wait() == 0 for recorder in recorders)
    ours = captures["pyebpf"].stat().st_size
    for build, capture in captures.items():
        size, samples = capture.stat().st_size, report(capture, builds[build])["samples"]
        yield [mode, build, samples, f"{size / samples:.2f}", size, f"{size / ours:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, action="append", default=[], help="another build to measure")
    parser.add_argument("--no-peers", action="store_true", help="only our builds and the floor")
    parser.add_argument("only", nargs="*", help="interpreters, workloads, applications or 'sizes'")
    args = parser.parse_args()
    builds = {"pyebpf": PYEBPF} | {str(path): path.resolve(strict=True) for path in args.baseline}
    runs = [
        ("debian", "standard", HZ, ["Austin", "py-spy --nonblocking", "py-spy"]),
        ("conda-3.13", "standard", HZ, ["Austin"]),
        ("conda-3.15", "standard", HZ, ["CPython's sampler"]),
    ]
    applications = {
        "functions-3.11": [require("debian").executable, HERE / "target.py"],
        "functions-3.13": [require("conda-3.13").executable, HERE / "target.py"],
        "django-3.11": [require("debian").executable, HERE / "applications.py", "django"],
        "django-3.13": [CACHE / "python/wheels/bin/python", HERE / "applications.py", "django"],
        "torch": [CACHE / "python/torch/bin/python3", HERE / "applications.py", "torch"],
        "polars": [CACHE / "python/wheels/bin/python", HERE / "applications.py", "polars"],
    }

    def is_wanted(*names: str) -> bool:
        return not args.only or bool(set(names) & set(args.only))

    with tempfile.TemporaryDirectory() as directory, running(FLOOR, 0):
        output = Path(directory, "output")
        table(
            [
                "Workload",
                "Hz",
                "Profiler",
                "Target loses, µs",
                "Own CPU, µs",
                "Sum, µs",
                "× pyebpf",
                "In BPF, µs",
                "BPF and own, × pyebpf",
                "Longest gap, µs",
            ],
            [
                row
                for name, workload, hz, peers in runs
                if is_wanted(name, workload)
                for row in compare(
                    name,
                    workload,
                    hz,
                    [FLOOR_NAME, "pyebpf", *([] if args.no_peers else peers)],
                    output,
                    builds,
                )
            ],
        )
        table(
            ["Application", "Hz", "Build", "In BPF, µs", "Own CPU, µs", "pyebpf ÷ it"],
            [
                row
                for name, command in applications.items()
                if is_wanted(name)
                for row in application(name, command, builds, Path(directory))
            ],
        )
        table(
            ["Mode", "Build", "Samples", "Bytes a sample", f"Bytes in {SIZE_SPAN} s", "× pyebpf"],
            [
                row
                for mode in ("cpu", "wall")
                if is_wanted("sizes")
                for row in sizes(mode, builds, Path(directory))
            ],
        )


if __name__ == "__main__":
    main()
