"""What the handlers of the test servers do, and their own timers."""

import collections
import contextlib
import contextvars
import itertools
import json
import os
import socket
import threading
import time

times = collections.defaultdict(list)
turns = collections.defaultdict(itertools.count)
tenant_variable = contextvars.ContextVar("tenant")
lock = threading.Lock()
connections = threading.local()


@contextlib.contextmanager
def timed(name):
    began = time.monotonic()
    yield
    times[name].append(time.monotonic() - began)


def take_times():
    text = json.dumps(times)
    times.clear()
    return text


def length(name, usual):
    """One call in 25 is long, so that the 99th percentile is the program's doing and not the machine's."""
    return usual * (8 if next(turns[name]) % 25 == 24 else 1)


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))


def query(seconds=0.0):
    """The database answers after so long."""
    if not hasattr(connections, "database"):
        connections.database = socket.create_connection(("127.0.0.1", int(os.environ["DATABASE_PORT"])))
    connections.database.sendall(b"%f\n" % seconds)
    connections.database.recv(1)


def recompute():
    end = time.thread_time() + 0.15
    with timed("recompute"):
        while time.thread_time() < end:
            pass


def wait_for_lock():
    lock.acquire()
    threading.Timer(0.15, lock.release).start()
    with lock:
        pass


def rarely(kind):
    """One call in 100 is slow."""
    time.sleep(0.005)
    if next(turns[kind]) % 100 == 50:
        {"cpu": recompute, "query": lambda: query(0.15), "lock": wait_for_lock}[kind]()


def for_tenant(tenant):
    """Only the requests of one tenant are slow."""
    return 0.04 if tenant == "t7" else 0.008
