"""Serves for ever, with far more short-lived allocation than it leaks. The argument says what it leaks."""

import asyncio
import collections
import ctypes
import functools
import json
import mmap
import os
import sys
import tempfile
import threading
import time

SEEN, ERRORS, FILES, IN_FLIGHT = {}, [], [], {}
RECENT = collections.deque(map(str, range(500)), maxlen=500)


class Audit:
    def __init__(self):
        self.trail = []


audit = Audit()


@functools.lru_cache(maxsize=None)
def quote(number):
    return bytes(400)


def remember(number):
    SEEN[number] = bytes(400)  # SEEN
    SEEN[-number] = None  # SEEN


def forget(number):
    del SEEN[-number]


def fail():
    payload = bytes(400)
    raise ValueError(len(payload))


def containers(number):
    remember(number)
    forget(number)
    audit.trail.append(bytes(400))  # audit.trail
    quote(number)  # quote
    try:
        fail()
    except ValueError as error:
        ERRORS.append(error)  # ERRORS


def handles(number):
    if number % 5 == 0:
        FILES.append(open(os.devnull, "rb", buffering=0))  # noqa: SIM115 # FILES
    if number % 10 == 0:
        threading.Thread(target=time.sleep, args=(600,), daemon=True).start()  # threads


async def poll():
    payload = bytes(4000)
    await asyncio.sleep(600)  # payload
    return payload


def tasks(_):
    asyncio.ensure_future(poll())  # noqa: RUF006


def native(_):
    ctypes.memset(libc.malloc(40000), 1, 40000)


def mapped(number):
    return pages[number * 40960 % len(pages)]


def nothing(number):
    RECENT.append(str(number % 500))


async def serve(leak):
    print("ready", flush=True)
    for number in range(1, 10**9):
        IN_FLIGHT[number] = json.dumps([{"id": item} for item in range(200)])
        leak(number)
        await asyncio.sleep(0.002)
        del IN_FLIGHT[number]


libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
if sys.argv[1] == "mapped":
    with tempfile.TemporaryFile() as file:
        file.truncate(1 << 30)
        pages = memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
asyncio.run(serve(globals()[sys.argv[1]]))
