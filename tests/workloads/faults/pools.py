"""Workers that are forked, threads that wait for work, and one wait that matters, whose length it prints."""

import asyncio
import concurrent.futures
import multiprocessing
import queue
import socket
import subprocess
import threading
import time


def work(count):
    return sum(i * i for i in range(count))


def fan_out():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(work, [1_000_000] * 8)  # guilty


def charge_card():
    began = time.monotonic()
    subprocess.run(["sleep", "0.5"], check=True)
    print(time.monotonic() - began)


def listen():
    socket.create_server(("127.0.0.1", 0)).accept()


def consume():
    queue.Queue().get()


def spin():
    asyncio.new_event_loop().run_forever()


fan_out()
for idler in (listen, consume, spin):
    threading.Thread(target=idler, daemon=True).start()
with concurrent.futures.ThreadPoolExecutor(1) as idle, concurrent.futures.ThreadPoolExecutor(1) as busy:
    idle.submit(int).result()
    busy.submit(charge_card).result()
