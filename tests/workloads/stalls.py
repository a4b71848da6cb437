"""Stalls whose start and length the program takes itself."""

import asyncio
import gc
import json
import sys
import time

planted = []


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def plant(function, *arguments):
    began = time.time()
    function(*arguments)
    planted.append({"function": function.__name__, "start": began, "duration": time.time() - began})


def sleep_in_loop():
    time.sleep(0.2)


def compute_in_loop():
    spin(0.2)


async def never_idle():
    """Keeps the loop from ever blocking, and yields to it often. That is load, and no stall."""
    while True:
        spin(0.002)
        await asyncio.sleep(0)


async def serve():
    await asyncio.sleep(0.4)
    busy = asyncio.ensure_future(never_idle())
    for culprit in (sleep_in_loop, compute_in_loop, sleep_in_loop, compute_in_loop, sleep_in_loop):
        await asyncio.sleep(0.25)
        plant(culprit)
    busy.cancel()


def loop(module="asyncio"):
    __import__(module).run(serve())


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


globals()[sys.argv[1]](*sys.argv[2:])
print(json.dumps(planted))
