"""What large libraries cost: `record` and `dump` on a process that trains with PyTorch (tests/env/torch)."""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from meter import HERE, PYEBPF, QUIET, await_file, cpu_ns, field, memory_mb, running, started, table
from support.interpreters import CACHE, require_tool
from support.product import Profile, is_whole, python_frames

PYTHON = CACHE / "python/torch/bin/python3"
PLAIN = "print('ready', flush=True)\nwhile True: sum(range(100))"
NAMELESS = re.compile(r"@0x[0-9a-f]+|^\[unknown\]")
DUMPS = 11


def quality(binary: Path, capture: Path) -> list[str]:
    """The share of native and kernel frames that have a name, and of stacks that are whole."""
    command = [binary, "export", capture, "-f", "folded", "--frames", "all"]
    profile = Profile.parse(subprocess.run(command, capture_output=True, check=True, text=True).stdout)
    frames = nameless = 0
    for stack, count in profile.stacks.items():
        frames += count * (len(stack) - len(python_frames(stack)))
        nameless += count * sum(bool(NAMELESS.search(frame)) for frame in stack)
    return [f"{1 - nameless / frames:.2%}", f"{profile.where(is_whole).total / profile.total:.2%}"]


def record(binary: Path, pid: int, hz: int, seconds: float) -> list[object]:
    with tempfile.TemporaryDirectory() as directory:
        capture = Path(directory, "large.data")
        with running(binary, "record", "-p", pid, "-F", hz, "-o", capture) as recorder:
            await_file(capture, recorder)
            time.sleep(seconds)
            peak = field(Path(f"/proc/{recorder.pid}/status").read_text(), "VmHWM") / 1024
            costs = [peak, *memory_mb(recorder.pid), round(cpu_ns(recorder.pid) / 1e6)]
        return [*costs, *quality(binary, capture)]


def dump(binary: Path, pid: int, frames: str) -> tuple[float, float]:
    """Its wall and CPU time, in milliseconds."""
    began = time.monotonic()
    command = [str(binary), "dump", "-p", str(pid), *(("--frames", frames) if frames else ())]
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    _, status, usage = os.wait4(os.posix_spawn(binary, command, os.environ, file_actions=silence), 0)
    assert status == 0, command
    return (time.monotonic() - began) * 1000, (usage.ru_utime + usage.ru_stime) * 1000


def first_sample(binary: Path, pid: int) -> float:
    """Milliseconds from the command's start."""
    with tempfile.TemporaryDirectory() as directory:
        capture, launched = Path(directory, "first.data"), time.monotonic()
        subprocess.run([binary, "record", "-p", str(pid), "-d", "0.1", "-o", capture], check=True, **QUIET)
        first = subprocess.check_output([binary, "script", capture], text=True).split()[3]
    return (float(first.rstrip(":")) - launched) * 1000


def in_turns(measures: list[Callable[[], tuple[float, ...]]]) -> list[list[float]]:
    """The medians of each one's figures. They take turns, since the machine's speed drifts."""
    rounds = [[measure() for measure in measures] for _ in range(DUMPS)]
    return [[*map(statistics.median, zip(*runs, strict=True))] for runs in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, help="another build, to measure on the same processes")
    parser.add_argument("--seconds", type=float, default=20, help="of each recording")
    args = parser.parse_args()
    builds = {"pyebpf": PYEBPF} | ({"baseline": args.baseline.resolve(strict=True)} if args.baseline else {})
    views = [(name, frames) for frames in ("python", "mixed") for name in builds]
    views.append(("py-spy", ""))
    dumpers = builds | {"py-spy": require_tool("py-spy")}
    if not PYTHON.exists():
        parser.error("PyTorch is not installed; run tests/env/torch")

    with started(PYTHON, "-c", PLAIN) as target:
        plain = in_turns([partial(dump, dumpers[name], target.pid, frames) for name, frames in views])
        firsts = in_turns(
            [lambda binary=binary: (first_sample(binary, target.pid),) for binary in builds.values()]
        )
    with started(PYTHON, HERE / "training.py") as target:
        large = in_turns([partial(dump, dumpers[name], target.pid, frames) for name, frames in views])
        rows = [
            [name, hz, *record(binary, target.pid, hz, args.seconds)]
            for hz in (99, 999)
            for name, binary in builds.items()
        ]
    table(["Build", "First sample, ms"], [[name, *first] for name, first in zip(builds, firsts, strict=True)])
    table(
        ["record -p", "Hz", "Peak RSS, MB", "RSS, MB", "BPF maps, MB", "CPU, ms", "Named", "Whole stacks"],
        rows,
    )
    table(
        ["dump", "--frames", "Plain, ms", "its CPU", "PyTorch, ms", "its CPU", "Ratio", "of CPU"],
        [
            [*view, *small, *big, *(f"{b / s:.2f}" for s, b in zip(small, big, strict=True))]
            for view, small, big in zip(views, plain, large, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
