"""Tasks that await each other in each of asyncio's ways, and time their own waiting. Runs on 3.8 and later.

Each `via_*` coroutine awaits a task, whose `leaf` is told that way's name. So a stack shows both what it
should be and what it is. The arguments are for how long it runs, and about how long a leaf waits. It prints
the seconds that each way's leaves waited; or if they never end, each task's coroutines.
"""

import asyncio
import collections
import contextlib
import gc
import inspect
import json
import random
import sys
import time

waited = collections.Counter()
PAUSE = float(sys.argv[2])


def burn():
    return sum(range(20000))


def some_pause():
    return PAUSE * random.uniform(0.5, 1.5)


def make_leaf(way):
    source = f"""
async def leaf_{way}(pause=None):
    burn()
    began = time.monotonic()
    await (pause or asyncio.sleep)(some_pause())
    waited["{way}"] += time.monotonic() - began
"""
    exec(compile(source, "leaves.py", "exec"), globals())
    return globals()[f"leaf_{way}"]


async def via_await(leaf):
    await asyncio.create_task(leaf(), name="given")


async def via_gather(leaf):
    await asyncio.gather(leaf(), asyncio.gather(leaf(), leaf()))


async def via_wait_for(leaf):
    await asyncio.wait_for(asyncio.ensure_future(leaf()), 1000)


async def via_wait(leaf):
    await asyncio.wait([asyncio.ensure_future(leaf()) for _ in range(2)])


async def via_shield(leaf):
    await asyncio.shield(leaf())


async def via_callback(leaf):
    task = asyncio.create_task(leaf())
    task.add_done_callback(lambda _: None)
    task.add_done_callback(set().discard)
    await task


async def via_group(leaf):
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf())
        group.create_task(leaf())


@contextlib.asynccontextmanager
async def opened(leaf):
    await asyncio.create_task(leaf())
    yield


async def via_generator(leaf):
    async with opened(leaf):
        pass


async def plain_futures(seconds):
    loop = asyncio.get_running_loop()
    future = loop.create_future()
    loop.call_later(seconds, future.set_result, None)
    await asyncio.gather(future)


async def via_futures(leaf):
    """What gather() waits for here is no task."""
    await asyncio.create_task(leaf(plain_futures))


async def repeat(way, end):
    via, leaf = globals()[f"via_{way}"], make_leaf(way)
    while time.monotonic() < end:
        await via(leaf)


def describe(task):
    """Its coroutines, outermost first."""
    chain, awaited = [], task.get_coro()
    while inspect.iscoroutine(awaited) or inspect.isasyncgen(awaited):
        kind = "cr" if inspect.iscoroutine(awaited) else "ag"
        frame = getattr(awaited, f"{kind}_frame")
        chain.append([frame.f_code.co_name, frame.f_lineno])
        awaited = getattr(awaited, f"{kind}_await")
        if type(awaited).__name__ == "async_generator_asend":
            awaited = gc.get_referents(awaited)[0]
    return chain


def tell():
    loop = asyncio.get_running_loop()
    if loop._ready:
        loop.call_later(0.1, tell)
        return
    print(json.dumps({task.get_name(): describe(task) for task in asyncio.all_tasks()}), flush=True)


async def main():
    ways = [name[4:] for name in globals() if name.startswith("via_")]
    if not hasattr(asyncio, "TaskGroup"):
        ways.remove("group")
    end = time.monotonic() + float(sys.argv[1])
    if PAUSE > 100:
        asyncio.get_running_loop().call_later(0.1, tell)
    await asyncio.gather(*(repeat(way, end) for way in ways))


asyncio.run(main())
print(json.dumps(waited))
