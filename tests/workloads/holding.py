"""Holds memory in each common way, and prints what tracemalloc and the collector say of that."""

import array
import asyncio
import collections
import contextlib
import functools
import gc
import json
import queue
import sys
import tracemalloc

own = {}
ERRORS = []


@contextlib.contextmanager
def measured(holder):
    before = tracemalloc.get_traced_memory()[0]
    yield
    own[holder] = tracemalloc.get_traced_memory()[0] - before


class Row:
    def __init__(self, number):
        self.number, self.name, self.price = number, f"row {number}", number / 3


class Slotted:
    __slots__ = ("name", "tags")

    def __init__(self, number):
        self.name, self.tags = f"slot {number}", {number, -number}


class Link:
    def __init__(self, following):
        self.following, self.load = following, bytes(100)


class Cache:
    shared = None

    def __init__(self):
        self._entries = {}


class Worker:
    def __init__(self):
        self.cache = Cache()


class Cycle:
    def __init__(self):
        self.me, self.load = self, bytes(200)


@functools.lru_cache(maxsize=None)
def price(number):
    return [number] * 20


def counter():
    history = [bytes(300) for _ in range(2000)]
    return lambda: history


def fail():
    payload = bytearray(2000)
    raise ValueError(len(payload))


def keep_error():
    try:
        fail()
    except ValueError as error:
        ERRORS.append(error)


async def handle(event):
    payload = bytes(3000)
    await event.wait()
    return payload


async def serve():
    event = asyncio.Event()
    for _ in range(300):
        asyncio.ensure_future(handle(event))  # noqa: RUF006
    await asyncio.sleep(0)
    own["payload"] = 300 * sys.getsizeof(bytes(3000))
    tracemalloc.stop()
    counts = collections.Counter(type(each).__name__ for each in gc.get_objects())
    print(json.dumps({"bytes": own, "counts": counts}), flush=True)
    sys.stdin.readline()


def main():
    with measured("local"):
        local = [float(number) for number in range(30000)]
    asyncio.run(serve())
    return local


gc.disable()
tracemalloc.start()
with measured("SEEN"):
    SEEN = {str(number): Row(number) for number in range(20000)}
with measured("QUEUE"):
    QUEUE = collections.deque(Slotted(number) for number in range(5000))
with measured("chain"):
    chain = functools.reduce(lambda following, _: Link(following), range(5000), None)
with measured("_entries"):
    worker = alias = Worker()
    worker.cache._entries.update((number, bytes(200)) for number in range(5000))
with measured("shared"):
    Cache.shared = collections.OrderedDict((f"key {number}", bytes(900)) for number in range(2000))
with measured("price"):
    any(not price(number) for number in range(5000))
with measured("history"):
    closure = counter()
with measured("both"):
    FIRST = [bytes(1000) for _ in range(1000)]
SECOND = list(FIRST)
with measured("ERRORS"):
    any(keep_error() for _ in range(500))
with measured("NUMBERS"):
    NUMBERS = array.array("d", range(100000))
with measured("JOBS"):
    JOBS = queue.SimpleQueue()
    any(JOBS.put(bytes(1000)) for _ in range(1000))
with measured("cycles"):
    any(not Cycle() for _ in range(30000))
REGISTRY = {"secret-tenant": [f"secret value {number}" for number in range(10000)]}
globals()["\x1b[2Jodd"] = bytes(500000)
main()
