"""Work that is regular enough to fool a sampler. Each program prints what its own timers say, as JSON."""

import contextlib
import itertools
import json
import os
import select
import signal
import sys
import time


def spin_until(end):
    while time.monotonic() < end:
        pass


def first(end):
    spin_until(end)


def second(end):
    spin_until(end)


def third(end):
    spin_until(end)


def timed(spent, function, *args):
    before = time.thread_time()
    function(*args)
    spent[function.__name__] = spent.get(function.__name__, 0) + time.thread_time() - before


def grid(period, rounds):
    """Three jobs and a rest, a quarter of the period each, on a grid that never drifts.

    It goes on until the jobs have had the CPU time of so many undisturbed rounds.
    """
    spent, start = {}, time.monotonic()
    for round_ in itertools.count():
        if sum(spent.values()) >= 0.75 * period * rounds:
            return spent
        began = start + round_ * period
        time.sleep(max(0, began - time.monotonic()))
        for index, job in enumerate((first, second, third), 1):
            timed(spent, job, began + index * period / 4)


def count():
    for _ in range(200000):
        pass


def shallow():
    count()


def deep(levels):
    return deep(levels - 1) if levels else count()


def depths(levels):
    sys.setrecursionlimit(10000)
    spent = {}
    for _ in range(100):
        timed(spent, shallow)
        timed(spent, deep, int(levels))
    return spent


def mostly_idle():
    """Once a line has come, it gives the share of its time that it was at work, or ready for it."""
    print(flush=True)
    start, working = time.monotonic(), 0
    while not select.select([sys.stdin], [], [], 0.019)[0]:
        began = time.monotonic()
        first(began + 0.001)
        working += time.monotonic() - began
    return working / (time.monotonic() - start)


def beside_a_rival(seconds):
    """Both processes are on one CPU, so each is runnable for at least as long as it runs."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rival = os.fork()
    if not rival:
        second(time.monotonic() + 60)
        os._exit(0)
    while time.process_time() < seconds:
        first(time.monotonic() + 0.01)
    os.kill(rival, signal.SIGKILL)
    os.wait()
    return {"ran": time.process_time(), "pid": os.getpid()}


def daemon(seconds):
    """Its first process ends at once."""
    if os.fork():
        os._exit(0)
    os.setsid()
    if os.fork():
        os._exit(0)
    spent = {}
    while spent.get("first", 0) < seconds:
        timed(spent, first, time.monotonic() + 0.05)
    return spent


with contextlib.suppress(BrokenPipeError):
    print(json.dumps(globals()[sys.argv[1]](*map(float, sys.argv[2:]))), flush=True)
