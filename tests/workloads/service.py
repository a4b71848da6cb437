"""A service that computes, makes system calls, starts a thread for each request and has tasks that wait.

After a line on its input, it serves for a while and prints its own account of that. `calls` has each call
of a function of this file, as Python's frames show it.
"""

import asyncio
import collections
import json
import os
import signal
import sys
import threading
import time

calls = set()
own = collections.Counter()
queries = []


def note_call(frame, event, _):
    while event == "call" and frame.f_back and frame.f_code.co_filename == __file__:
        calls.add((frame.f_back.f_code.co_name, frame.f_back.f_lineno, frame.f_code.co_name))
        frame = frame.f_back


def add_up():
    total = 0
    for number in range(5000):
        total += number
    return total


def prices():
    yield add_up()


class Order:
    def __init__(self):
        self.total = sum(prices())


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        Order()


def ask():
    for _ in range(5):
        os.getppid()


def query():
    time.sleep(0.01)


def request():
    began = time.monotonic()
    query()
    queries.append(time.monotonic() - began)


async def fetch(reply):
    began = time.monotonic()
    await reply.wait()
    own["fetch"] += time.monotonic() - began


async def serve(rounds):
    reply = asyncio.Event()
    tasks = [asyncio.ensure_future(fetch(reply)) for _ in range(10)]
    threads = []
    for _ in range(rounds):
        await asyncio.sleep(0.03)
        wall, cpu = time.monotonic(), time.thread_time()
        compute(0.03)
        own.update(compute=time.monotonic() - wall, compute_cpu=time.thread_time() - cpu, ask=5)
        ask()
        for _ in range(10):
            threads.append(threading.Thread(target=request))
            threads[-1].start()
    for thread in threads:
        thread.join()
    reply.set()
    await asyncio.gather(*tasks)


def note_signal(number, _):
    own["signals"] += 1


def run(rounds):
    own.clear()
    del queries[:]
    asyncio.run(serve(rounds))


def main():
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCONT, signal.SIGCHLD}:
        signal.signal(number, note_signal)
    # The first run is watched, which keeps the interpreter from specializing. The second is to be recorded.
    for rounds, watcher in ((1, note_call), (int(sys.argv[1]), None)):
        sys.setprofile(watcher)
        threading.setprofile(watcher)
        run(rounds)
        print(
            json.dumps({**own, "query": sum(queries), "pid": os.getpid(), "calls": list(calls)}), flush=True
        )
        sys.stdin.readline()


main()
