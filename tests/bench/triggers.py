"""What a program loses to a hot event and to wakers, in rounds that alternate among the settings."""

import contextlib
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from meter import FLOOR, PYEBPF, require, running, started, table

ROUNDS = 7
WINDOW, WINDOWS = 0.005, 200
# The first burst of walks must be over, and the tables loaded.
WARM_UP = 1.0
EVENT = ("-e", "syscalls:sys_enter_getppid")

Command = tuple[object, ...]


def calls(work: int) -> int:
    for _ in range(200):
        for _ in range(work):
            pass
        os.getppid()
    return 200


def handing_over() -> Callable[[int], int]:
    there, back = threading.Semaphore(0), threading.Semaphore(0)

    def answer() -> None:
        while there.acquire():
            back.release()

    def step(work: int) -> int:
        sum(range(work))
        there.release()
        back.acquire()
        return 2

    threading.Thread(target=answer, daemon=True).start()
    return step


def play(step: Callable[[int], int], wanted: int, work: int, depth: int = 30) -> None:
    """Paces itself by adding work, and then prints its rate each time it is asked."""
    if depth:
        return play(step, wanted, work, depth - 1)

    def rate(work: int) -> float:
        done, began = 0, time.monotonic()
        while time.monotonic() < began + WINDOW:
            done += step(work)
        return done / (time.monotonic() - began)

    def usual_rate(work: int, windows: int) -> float:
        """Among the best windows, since noise only ever slows it down."""
        return statistics.quantiles([rate(work) for _ in range(windows)], n=20)[-1]

    for _ in range(6):
        work = round(work * usual_rate(work, 40) / wanted)
    print("ready", flush=True)
    for _ in sys.stdin:
        end = time.monotonic() + WARM_UP
        while time.monotonic() < end:
            rate(work)
        print(usual_rate(work, WINDOWS), flush=True)


def compare(title: str, game: str, settings: Callable[[Command, Command], dict[str, Command]]) -> None:
    python = require("debian").executable
    with (
        tempfile.TemporaryDirectory() as directory,
        started("taskset", "-c", 1, python, __file__, game) as player,
        started(python, "-c", "print(flush=True); input()") as other,
    ):
        record = (PYEBPF, "record", "-o", Path(directory, "capture"), "-p")
        commands = settings((*record, player.pid), (*record, other.pid))
        rates: dict[str, list[float]] = {name: [] for name in commands}
        for number in range(ROUNDS):
            for name in [*commands][:: -1 if number % 2 else 1]:
                with running(*commands[name], cpu=0) if commands[name] else contextlib.nullcontext():
                    print(file=player.stdin, flush=True)
                    rates[name].append(float(player.stdout.readline()))
    first = next(iter(rates.values()))
    rows = []
    for name, own in rates.items():
        ratios = sorted(rate / base for rate, base in zip(own, first, strict=True))
        spread = f"{ratios[1]:.2f} to {ratios[-2]:.2f}"
        rows.append([name, round(statistics.median(own)), f"{statistics.median(ratios):.2f}", spread])
    table([title, "A second", "× the first", "Middle five of seven"], rows)


def main() -> None:
    compare(
        "System calls",
        "calls",
        lambda own, other: {
            "an empty program on the tracepoint": (FLOOR, "sys_enter"),
            "nothing": (),
            "-e": (*own, *EVENT),
            "-e, of another process": (*other, *EVENT),
            "wall mode, of another process": (*other, "--mode", "wall"),
        },
    )
    compare(
        "Hand-overs of a lock",
        "locks",
        lambda own, _: {
            "nothing": (),
            "wall mode": (*own, "--mode", "wall"),
            "with --wakers": (*own, "--mode", "wall", "--wakers"),
        },
    )


if "calls" in sys.argv:
    play(calls, 1_000_000, 30)
elif "locks" in sys.argv:
    play(handing_over(), 10_000, 5000)
else:
    main()
