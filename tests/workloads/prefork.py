"""prefork.py COUNT: a server whose idle workers share its data, and so many waiting tasks and greenlets."""

import asyncio
import ctypes
import importlib.util
import os
import sys
import threading

PR_SET_THP_DISABLE = 41


def park(job):
    greenlet.getcurrent().parent.switch()


async def wait(job):
    await asyncio.sleep(1000)


async def handle(job):
    await asyncio.gather(wait(job))


class Worker:
    def idle(self, data, ready):
        os.write(ready, b".")
        threading.Event().wait()


async def main(count):
    data = [{"number": number, "text": str(number) * 20} for number in range(100000)]
    data += [asyncio.ensure_future(handle(job)) for job in range(count)]
    for job in range(count if greenlet else 0):
        data.append(greenlet.greenlet(park))
        data[-1].switch(job)
    await asyncio.sleep(0.05)
    workers, ready = os.pipe()
    for _ in range(3):
        if not os.fork():
            Worker().idle(data, ready)
        os.read(workers, 1)
    print("ready", flush=True)
    Worker().idle(data, ready)


# Otherwise the kernel may itself copy pages, to make huge ones.
ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
greenlet = importlib.util.find_spec("greenlet") and importlib.import_module("greenlet")
asyncio.run(main(int(sys.argv[1])))
