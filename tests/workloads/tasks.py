"""A request handler whose time is spent in tasks that it awaits. Prints their CPU time."""

import asyncio
import json
import sys
import time

spent = {"named": 0, "other": 0}


async def crunch(name, share):
    while spent[name] < 0.2 * share:
        began = time.thread_time()
        sum(range(300000 * share))
        spent[name] += time.thread_time() - began
        await asyncio.sleep(0)


async def parked():
    print("parked", flush=True)
    await asyncio.sleep(1000)


async def fan_out():
    await asyncio.gather(asyncio.create_task(crunch("named", 1), name="named"), crunch("other", 2))
    print(json.dumps(spent))


async def handler():
    async with asyncio.TaskGroup() as group:
        group.create_task(parked() if "park" in sys.argv else fan_out(), name="child")


# Tasks are followed from when the recorder has seen that asyncio is imported.
time.sleep(0.3)
asyncio.run(handler())
