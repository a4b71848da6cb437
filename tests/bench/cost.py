"""CPU per sample: the time that the target loses, plus the profiler's own."""

import argparse
import contextlib
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from meter import (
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

HZ = 999
ROUNDS = 3
WARM_UP, SPAN = 1.6, 1.2
SIZE_SPAN = 6


@dataclass
class Cost:
    lost: float
    own: float

    @property
    def total(self):
        return self.lost + self.own


def folded_rate(output, seconds):
    return sum(int(line.rpartition(" ")[2]) for line in output.read_text().splitlines()) / seconds


def profilers(pid, python, output, builds):
    """Each one's command, and the samples a second that it achieved, given how long it ran."""
    spy = [require_tool("py-spy"), "record", "-p", pid, "-f", "raw", "-o", output]

    def spy_rate(seconds):
        return folded_rate(output, seconds)

    def austin_rate(seconds):
        return len(re.findall(r"^P\d+;T", output.read_text(), re.M)) / seconds

    def own(binary):
        def rate(_):
            totals = report(output, binary)
            return totals["samples"] / totals["duration_ns"] * 1e9

        return [binary, "record", "-p", pid, "-F", HZ, "-o", output], rate

    return {
        "empty BPF program": ([FLOOR, HZ], lambda _: HZ),
        **{name: own(binary) for name, binary in builds.items()},
        "pyebpf, profiling another": (
            [PYEBPF, "record", "-F", HZ, "-o", output, "--", "sleep", 100],
            lambda _: HZ,
        ),
        "perf --call-graph dwarf": (
            [
                require_tool("perf"),
                "record",
                "-e",
                "cpu-clock",
                "-F",
                HZ,
                "-p",
                pid,
                "-N",
                "-B",
                "--call-graph",
                "dwarf",
                "-o",
                output,
            ],
            lambda _: HZ,
        ),
        "CPython's sampler": (
            [python, "-m", "profiling.sampling", "attach", "-r", HZ, "--collapsed", "-o", output, pid],
            spy_rate,
        ),
        "Austin": ([require_tool("austin"), "-i", 1000000 // HZ, "-p", pid, "-o", output], austin_rate),
        # It cannot keep up with 999 Hz.
        "py-spy --nonblocking": ([*spy, "-r", 199, "--nonblocking"], spy_rate),
        "py-spy": ([*spy, "-r", 199], spy_rate),
        "py-spy --native": ([*spy, "-r", 99, "--native"], spy_rate),
    }


def lost_share(target, seconds):
    """The lower quartile, over the next windows, of the share of time that the target lost."""
    began = time.monotonic_ns()
    shares = []
    while True:
        start, end, lost = map(int, target.stdout.readline().split())
        if start > began + seconds * 1e9:
            return statistics.quantiles(shares, n=4)[0]
        if start >= began:
            shares.append(lost / (end - start))


def measure(target, command, rate_of):
    alone = lost_share(target, SPAN / 2)
    launched = time.monotonic()
    with running(*command, cpu=0) as profiler:
        time.sleep(WARM_UP)
        began, before = time.monotonic(), cpu_ns(profiler.pid)
        share = lost_share(target, SPAN)
        ended = time.monotonic()
        assert profiler.poll() is None, f"{command} ended early"
        own = (cpu_ns(profiler.pid) - before) / 1e9 / (ended - began)
    # A peer's start-up counts as time without samples, which makes its samples look a few percent dearer.
    rate = rate_of(ended - launched)
    return Cost(max(share - alone, 0) / rate * 1e6, own / rate * 1e6)


def in_bpf(command):
    with running(FLOOR, 0), running(*command, cpu=0) as profiler:
        time.sleep(WARM_UP + SPAN)
        timer = [text for text in descriptors(profiler.pid) if field(text, "prog_type") == 7][0]
    return field(timer, "run_time_ns") / field(timer, "run_cnt") / 1000


def compare(name, workload, chosen, output, builds):
    python = require(name).executable
    with started(
        "taskset", "-c", 1, python, HERE / "target.py", workload, stderr=subprocess.DEVNULL
    ) as target:
        commands = profilers(target.pid, python, output, builds)
        costs = {profiler: [] for profiler in chosen}
        for number in range(ROUNDS):
            # So that a drift in the machine's speed does not always favour the same one.
            for profiler in chosen[:: -1 if number % 2 else 1]:
                costs[profiler].append(measure(target, *commands[profiler]))
        kernel = {build: in_bpf(commands[build][0]) for build in builds}
    return {
        profiler: sorted(runs, key=lambda cost: cost.total)[ROUNDS // 2] for profiler, runs in costs.items()
    }, kernel


def sizes(mode, builds, directory):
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="another build, to measure in the same rounds")
    parser.add_argument("--no-peers", action="store_true", help="only our builds, and the floor once")
    parser.add_argument("interpreters", nargs="*", help="only the runs on these")
    args = parser.parse_args()
    builds = {"pyebpf": PYEBPF} | ({"baseline": args.baseline.resolve(strict=True)} if args.baseline else {})
    ours = ["empty BPF program", *builds]
    peers = [
        "pyebpf, profiling another",
        "perf --call-graph dwarf",
        "Austin",
        "py-spy --nonblocking",
        "py-spy",
    ]
    runs = [
        ("conda-3.13", "standard", ours + peers),
        ("conda-3.15", "standard", [*ours, "CPython's sampler"]),
        # py-spy --native gives up on conda-forge's 3.13.
        ("pyenv-3.13", "standard", [*ours, "py-spy --native"]),
        ("debian", "standard", [*ours, "Austin", "py-spy --native"]),
        ("conda-3.13", "deep", [*ours, "Austin"]),
        ("conda-3.13", "numpy", ours),
        ("conda-3.13", "threads", ours),
    ]
    runs = [run for run in runs if not args.interpreters or run[0] in args.interpreters]
    if args.no_peers:
        # pyenv's 3.13 is there only for a peer.
        runs = [run for run in runs if run[0] != "pyenv-3.13"]
        runs = [(name, workload, [*builds] if i else ours) for i, (name, workload, _) in enumerate(runs)]
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for name, workload, chosen in runs:
            costs, kernel = compare(name, workload, chosen, Path(directory, "output"), builds)
            for profiler, cost in costs.items():
                ratio = f"{cost.total / costs['pyebpf'].total:.2f}"
                rows.append(
                    [
                        f"{workload}, {name}",
                        profiler,
                        cost.lost,
                        cost.own,
                        cost.total,
                        ratio,
                        kernel.get(profiler, ""),
                    ]
                )
        size_rows = [row for mode in ("cpu", "wall") for row in sizes(mode, builds, Path(directory))]
    table(
        [
            "Workload",
            "Profiler",
            "Target loses, µs",
            "Own CPU, µs",
            "Per sample, µs",
            "× pyebpf",
            "In BPF, µs",
        ],
        rows,
    )
    table(["Mode", "Build", "Samples", "Bytes a sample", f"Bytes in {SIZE_SPAN} s", "× pyebpf"], size_rows)


if __name__ == "__main__":
    main()
