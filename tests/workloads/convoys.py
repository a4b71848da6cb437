"""One thread keeps a lock, and eight only pass it on. Prints how much waiting the first has caused."""

import contextlib
import json
import multiprocessing
import queue
import random
import socket
import sys
import threading
import time

ROUNDS = 25
kept, waits = [], []


@contextlib.contextmanager
def borrowed(pool):
    item = pool.get()
    yield
    pool.put(item)


def guard_of(kind):
    if kind == "pool":
        pool = queue.Queue()
        pool.put("connection")
        return lambda: borrowed(pool)
    one = {"lock": threading.Lock, "semaphore": threading.Semaphore, "shared": multiprocessing.Lock}[kind]()
    return lambda: one


def query(connection):
    with contextlib.suppress(socket.timeout):
        connection.recv(1)


def hog(guard, connection):
    with guard():
        began = time.monotonic()
        query(connection)
        kept.append((began, time.monotonic()))


def victim(guard):
    began = time.monotonic()
    with guard():
        waits.append((began, time.monotonic()))


def keep_asking(guard, done):
    while not done.is_set():
        victim(guard)
        time.sleep(0.01)


def convoy(kind, seconds):
    server = socket.create_server(("127.0.0.1", 0))
    connection = socket.create_connection(server.getsockname(), timeout=float(seconds))
    guard, done = guard_of(kind), threading.Event()
    threads = [threading.Thread(target=keep_asking, args=(guard, done)) for _ in range(8)]
    for thread in threads:
        thread.start()
    for _ in range(ROUNDS):
        hog(guard, connection)
        time.sleep(0.02)
    done.set()
    for thread in threads:
        thread.join()
    caused = sum(max(min(a, b) - max(c, d), 0) for c, a in kept for d, b in waits)
    return {"caused": caused, "waited": sum(b - a for a, b in waits), "port": server.getsockname()[1]}


def call_api(seconds):
    time.sleep(seconds)


def use_item():
    time.sleep(0.005)


def barging(kind):
    """Threads come at any time, and so often take the item ahead of those that have been woken for it."""
    guard = guard_of(kind)

    def work(draws):
        for _ in range(3 * ROUNDS):
            call_api(draws.uniform(0.01, 0.03))
            with guard():
                use_item()

    threads = [threading.Thread(target=work, args=(random.Random(i),)) for i in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return {}


def hold_inner(inner, taken):
    with inner:
        taken.set()
        time.sleep(0.3)


def hold_both(outer, inner, taken):
    with outer:
        taken.set()
        with inner:
            pass


def nested(kind):
    """The outer one's holder waits for another of its kind, whose holder is not to blame for the first."""
    outer, inner = (getattr(threading, kind)() for _ in range(2))
    for target, locks in ((hold_inner, (inner,)), (hold_both, (outer, inner))):
        taken = threading.Event()
        threading.Thread(target=target, args=(*locks, taken)).start()
        taken.wait()
    victim(lambda: outer)
    return {}


print("ready", flush=True)
sys.stdin.readline()
print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)
sys.stdin.readline()
