"""Stalls whose start and length the program takes itself."""

import asyncio
import ctypes
import gc
import json
import os
import selectors
import sys
import threading
import time

planted = []
# Times between any two of which the event loop has been back to its poll.
turns = []


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))


def time_queued():
    with open("/proc/thread-self/schedstat") as counters:
        return int(counters.read().split()[1]) / 1e9


def plant(function, *arguments):
    queued, began = time_queued(), time.time()
    function(*arguments)
    duration = time.time() - began
    queued = time_queued() - queued
    planted.append({"function": function.__name__, "start": began, "duration": duration, "queued": queued})


def sleep_in_loop():
    time.sleep(0.2)


def compute_in_loop():
    """Its own polls are no turns of the loop."""
    for selector in (selectors.PollSelector, selectors.SelectSelector) * 2:
        spin(0.05)
        with selector() as own:
            own.register(sys.stdout, selectors.EVENT_WRITE)
            own.select()


async def never_idle():
    """Keeps the loop from ever blocking, and yields to it often. That is load, and no stall."""
    while True:
        turns.append(time.time())
        spin(0.002)
        await asyncio.sleep(0)


async def serve():
    turns.append(time.time())
    await asyncio.sleep(0.4)
    for _ in range(3):
        await asyncio.sleep(0.001)
    selectors.EpollSelector().select(0)
    busy = asyncio.ensure_future(never_idle())
    for culprit in (sleep_in_loop, compute_in_loop, sleep_in_loop, compute_in_loop, sleep_in_loop):
        await asyncio.sleep(0.25)
        plant(culprit)
    await asyncio.sleep(0.05)
    busy.cancel()


def loop(module="asyncio"):
    __import__(module).run(serve())


def loop_on(selector):
    asyncio.SelectorEventLoop(getattr(selectors, selector)()).run_until_complete(serve())


def collect():
    gc.collect()


def churn():
    end = time.monotonic() + 0.6
    while time.monotonic() < end:
        cycle = []
        cycle.append(cycle)


def long_sleep():
    time.sleep(1.5)


def plain():
    gc.disable()
    heap = [[number] for number in range(3_000_000)]
    for _ in range(2):
        plant(collect)
        spin(0.1)
    del heap
    gc.enable()
    churn()
    plant(long_sleep)


def hold_gil():
    time.sleep(0.2)
    plant(ctypes.PyDLL(None).usleep, 400_000)


def starved():
    async def tick():
        holder = threading.Thread(target=hold_gil)
        holder.start()
        while holder.is_alive():
            await asyncio.sleep(0.005)

    asyncio.run(tick())


def outranked():
    """The loop is woken in its poll, and then a child at real-time priority keeps its only CPU."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if not os.fork():
        time.sleep(0.3)
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        spin(0.25)
        os._exit(0)

    async def tick():
        while not os.waitpid(-1, os.WNOHANG)[0]:
            began = time.time()
            await asyncio.sleep(0.02)
            turns.append(time.time() - began)

    asyncio.run(tick())


def collections():
    gc.disable()
    heap = [[number] for number in range(1_500_000)]
    for _ in range(3):
        time.sleep(0.3)
        plant(collect)
    return heap


globals()[sys.argv[1]](*sys.argv[2:])
print(json.dumps({"planted": planted, "turns": turns}))
