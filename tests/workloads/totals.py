"""Programs whose time is easily miscounted. Each starts at a line on its input, and prints its own count."""

import asyncio
import json
import os
import select
import socket
import sys
import threading
import time


def tell(what):
    print(json.dumps(what), flush=True)
    sys.stdin.readline()


def query():
    time.sleep(0.01)


def thread_per_request():
    spent = []

    def request():
        began = time.monotonic()
        query()
        spent.append(time.monotonic() - began)

    tell("ready")
    start = time.monotonic()
    for number in range(2000):
        threading.Thread(target=request).start()
        time.sleep(max(0, start + number / 1000 - time.monotonic()))
    while threading.active_count() > 1:
        time.sleep(0.01)
    tell(sum(spent))


def late_greenlets():
    import greenlet

    def burst():
        greenlet.getcurrent().parent.switch()

    greenlet.greenlet(int).switch()
    tell("ready")
    time.sleep(0.3)
    parked = [greenlet.greenlet(burst) for _ in range(2000)]
    spent = 0
    for one in parked:
        spent -= time.monotonic()
        one.switch()
    # Rounds may be 0.2 s apart, and each end is known only to one of them.
    time.sleep(4)
    for one in parked:
        spent += time.monotonic()
        one.switch()
    tell(spent)


def one_task_each(count):
    async def nap(ready):
        asyncio.get_running_loop().call_soon(os.write, ready, b".")
        await asyncio.sleep(1000)

    children, ready = os.pipe()
    for _ in range(int(count)):
        if not os.fork():
            asyncio.run(nap(ready))
        os.read(children, 1)
    tell("ready")


def batches():
    """Many tasks wait in one place, and then all in another. That is when they are costly to read."""
    spent = {"first": 0, "second": 0}

    async def first():
        await asyncio.sleep(0.03)

    async def second():
        await asyncio.sleep(0.01)

    async def request():
        for step in (first, second):
            began = time.monotonic()
            await step()
            spent[step.__name__] += time.monotonic() - began

    async def serve():
        for _ in range(100):
            await asyncio.gather(*(request() for _ in range(30)))
            await asyncio.sleep(0.02)

    tell("ready")
    asyncio.run(serve())
    tell(spent)


def after_quiet_spells():
    loop = asyncio.new_event_loop()
    spent = []

    async def burst():
        began = time.monotonic()
        await asyncio.sleep(0.3)
        spent.append(time.monotonic() - began)

    tell("ready")
    for spell in (0.9, 0.92, 0.94, 0.96, 0.98, 1):
        time.sleep(spell)
        loop.run_until_complete(burst())
    tell(spent)


def timed_waits():
    server = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(server.getsockname(), timeout=1000)
    waits = {
        "lock": lambda: threading.Event().wait(1000),
        "socket": lambda: client.recv(1),
        "sleep": lambda: time.sleep(1000),
        "poll": lambda: select.poll().poll(1000000),
    }
    for kind, wait in waits.items():
        threading.Thread(target=wait, name=kind).start()
    tell(server.getsockname()[1])


def sleepers(rebuilds=0):
    tell("ready")
    never = threading.Event()
    for number in range(40):
        threading.Thread(target=never.wait, name="sleeper-%d" % number).start()
        # As if a hundred other threads came and went.
        for _ in range(rebuilds):
            threading._active.update(dict.fromkeys(range(1, 100)))
            for key in range(1, 100):
                del threading._active[key]
    time.sleep(0.2)
    tell(40)


def sleepers_in_a_storm():
    sleepers(100)


globals()[sys.argv[1]](*sys.argv[2:])
