"""Work that is regular enough to fool a sampler. Each program prints what its own timers say, as JSON."""

import contextlib
import json
import os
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
    """Three jobs and a rest, a quarter of the period each, on a grid that never drifts."""
    spent, start = {}, time.monotonic()
    for round_ in range(int(rounds)):
        began = start + round_ * period
        time.sleep(max(0, began - time.monotonic()))
        for index, job in enumerate((first, second, third), 1):
            timed(spent, job, began + index * period / 4)
    return spent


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
    print(flush=True)
    while True:
        first(time.monotonic() + 0.001)
        time.sleep(0.019)


def beside_a_rival(seconds):
    """Both processes are on one CPU, so each is runnable for as long as it runs."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    end, spent = time.monotonic() + seconds, {}
    if not os.fork():
        second(end)
        os._exit(0)
    timed(spent, first, end)
    os.wait()
    return {**spent, "pid": os.getpid()}


def daemon(seconds):
    """Its first process ends at once."""
    if os.fork():
        os._exit(0)
    os.setsid()
    if os.fork():
        os._exit(0)
    spent = {}
    timed(spent, first, time.monotonic() + seconds)
    return spent


with contextlib.suppress(BrokenPipeError):
    print(json.dumps(globals()[sys.argv[1]](*map(float, sys.argv[2:]))), flush=True)
