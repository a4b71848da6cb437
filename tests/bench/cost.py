"""CPU per sample: the time that the target loses, plus the profiler's own."""

import argparse
import contextlib
import re
import subprocess
import tempfile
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
    cpu_ns,
    descriptors,
    field,
    report,
    require,
    require_tool,
    running,
    started,
    table,
)

HZ, DEFAULT_HZ = 999, 99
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
        began, before = time.monotonic(), cpu_ns(profiler.pid)
        share, longest = watch(target, SPAN)
        ended = time.monotonic()
        assert profiler.poll() is None, f"{command} ended early"
        own = (cpu_ns(profiler.pid) - before) / 1e9 / (ended - began)
    # A peer's start-up counts as time without samples, which makes its samples look a few percent dearer.
    rate = rate_of(ended - launched)
    return Cost(max(share - alone, 0) / rate * 1e6, own / rate * 1e6, longest)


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
            round(cost.longest),
        ]


def in_bpf(target: subprocess.Popen, binary: Path, hz: int, output: Path) -> Cost:
    """By the kernel's statistics of BPF run time, for each tick's worth of the target's CPU time."""

    def spent(pid: int) -> tuple[int, ...]:
        return (
            sum(field(text, "run_time_ns") for text in descriptors(pid) if field(text, "prog_type") == 7),
            cpu_ns(pid),
            cpu_ns(target.pid),
        )

    with (
        running(FLOOR, 0),
        running(binary, "record", "-p", target.pid, "-F", hz, "-o", output, cpu=0) as profiler,
    ):
        time.sleep(2 * WARM_UP)
        before = spent(profiler.pid)
        time.sleep(SPAN)
        kernel, own, ran = (
            after - earlier for after, earlier in zip(spent(profiler.pid), before, strict=True)
        )
    return Cost(kernel * 1e6 / (ran * hz), own * 1e6 / (ran * hz), 0)


def application(name: str, python: Path, output: Path, builds: dict[str, Path]) -> Iterator[list[object]]:
    with started("taskset", "-c", 1, python, HERE / "applications.py", name) as target:
        for hz in (HZ, DEFAULT_HZ):
            costs = in_rounds([*builds], lambda build, hz=hz: in_bpf(target, builds[build], hz, output))
            for build, cost in costs.items():
                yield [
                    name,
                    hz,
                    build,
                    cost.lost,
                    cost.own,
                    cost.total,
                    f"{cost.total / costs['pyebpf'].total:.2f}",
                ]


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
    parser.add_argument("--baseline", type=Path, help="another build, to measure in the same rounds")
    parser.add_argument("--no-peers", action="store_true", help="only our builds and the floor")
    parser.add_argument("only", nargs="*", help="interpreters, workloads, applications or 'sizes'")
    args = parser.parse_args()
    builds = {"pyebpf": PYEBPF} | ({"baseline": args.baseline.resolve(strict=True)} if args.baseline else {})
    runs = [
        ("conda-3.9", "standard", HZ, ["Austin"]),
        ("debian", "standard", HZ, ["Austin", "py-spy --nonblocking", "py-spy"]),
        ("conda-3.13", "standard", HZ, ["Austin", "py-spy --nonblocking"]),
        ("conda-3.15", "standard", HZ, ["CPython's sampler"]),
        ("debian", "standard", DEFAULT_HZ, []),
        ("conda-3.13", "standard", DEFAULT_HZ, []),
    ]
    applications = {
        "django": require("debian").executable,
        "torch": CACHE / "python/torch/bin/python3",
        "polars": CACHE / "python/wheels/bin/python",
    }

    def is_wanted(*names: str) -> bool:
        return not args.only or bool(set(names) & set(args.only))

    with tempfile.TemporaryDirectory() as directory:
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
                    [FLOOR_NAME, *builds, *([] if args.no_peers else peers)],
                    output,
                    builds,
                )
            ],
        )
        table(
            ["Application", "Hz", "Build", "In BPF, µs", "Own CPU, µs", "Sum, µs", "× pyebpf"],
            [
                row
                for name, python in applications.items()
                if is_wanted(name)
                for row in application(name, python, output, builds)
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
