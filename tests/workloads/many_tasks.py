"""So many tasks wait, a quarter of them in `rare`."""

import asyncio
import sys


async def common(job):
    await asyncio.sleep(1000)


async def rare(job):
    await asyncio.sleep(1000)


async def main(count):
    tasks = [asyncio.ensure_future(rare(job) if job < count // 4 else common(job)) for job in range(count)]
    asyncio.get_running_loop().call_soon(lambda: print("parked", flush=True))
    await asyncio.gather(*tasks)


asyncio.run(main(int(sys.argv[1])))
