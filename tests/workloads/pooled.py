"""Lines whose work other threads do. Prints each function's CPU time, as the program measures it."""

import ctypes
import json
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

BLOCK = bytes(range(256)) * 4096


def first_job(library):
    library.work(600)


def many_jobs(library):
    for _ in range(150):
        library.work(1)


def plain_loop(_):
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        pass


def executor_job(_):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(zlib.compress, [BLOCK] * 80))


def map_job(_):
    with ThreadPool(2) as pool:
        pool.map(zlib.compress, [BLOCK] * 80)


def in_turn(path):
    library, spent = ctypes.CDLL(path), {}
    for function in (first_job, plain_loop, many_jobs, executor_job, map_job):
        began = time.process_time()
        function(library)
        spent[function.__name__] = time.process_time() - began
    print(json.dumps(spent))


def cores(path):
    library = ctypes.CDLL(path)
    used, began = time.process_time(), time.monotonic()
    first_job(library)
    print(json.dumps({"ran": time.process_time() - used, "elapsed": time.monotonic() - began}))


def use_left(library):
    for _ in range(20):
        library.work(20)


def use_right(library):
    for _ in range(20):
        library.work(20)


def at_once(left, right):
    other = threading.Thread(target=use_right, args=(ctypes.CDLL(right),))
    other.start()
    use_left(ctypes.CDLL(left))
    other.join()


def long_job(path):
    library = ctypes.CDLL(path)
    print("ready", flush=True)
    library.work(60000)


def background(path):
    """The library works by itself, for no line."""
    ctypes.CDLL(path).work_alone(60000)
    time.sleep(0.7)
    plain_loop(None)


globals()[sys.argv[1]](*sys.argv[2:])
