"""So many tasks, each of which awaits the next."""

import asyncio
import sys


async def link(left):
    if left:
        await asyncio.ensure_future(link(left - 1))
    print("ready", flush=True)
    await asyncio.sleep(1000)


asyncio.run(link(int(sys.argv[1]) - 1))
