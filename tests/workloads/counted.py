"""Events whose numbers the program knows. Prints them by function."""

import json
import mmap
import os
import resource
import sys
import time

PAGE = resource.getpagesize()
MEGABYTE = 1 << 20


def ask_often(times):
    for _ in range(times):
        os.getppid()


def ask_seldom(times):
    for _ in range(times):
        os.getppid()


def ask_otherwise(times):
    for _ in range(times):
        os.getpgrp()


def calls(often, rounds):
    often, rounds = int(often), int(rounds)
    for _ in range(rounds):
        ask_often(often)
        ask_otherwise(often // 10)
        ask_seldom(often // 3)
    return {"ask_often": often * rounds, "ask_seldom": often // 3 * rounds}


def fill(megabytes, advice):
    memory = mmap.mmap(-1, megabytes * MEGABYTE, flags=mmap.MAP_PRIVATE)
    memory.madvise(advice)
    for offset in range(0, len(memory), PAGE):
        memory[offset] = 1
    return memory


def churn():
    for _ in range(30):
        fill(10, mmap.MADV_NOHUGEPAGE).close()


def small_pages():
    return fill(100, mmap.MADV_NOHUGEPAGE)


def huge_pages():
    return fill(200, mmap.MADV_HUGEPAGE)


def memory():
    """It peaks for a moment, and ends at once."""
    faults = {}
    time.sleep(0.25)
    kept = []
    for function in (churn, small_pages, huge_pages):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        kept.append(function())
        faults[function.__name__] = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
    kept.clear()
    return {"faults": faults, "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}


def once_large():
    """Its peak is over by the time that anyone records it."""
    huge_pages().close()
    kept = fill(30, mmap.MADV_NOHUGEPAGE)
    with open("/proc/self/statm") as statm:
        print(int(statm.read().split()[1]) * PAGE, flush=True)
    sys.stdin.read()
    kept.close()


def nap():
    for _ in range(200):
        time.sleep(0.001)


def switches():
    before = resource.getrusage(resource.RUSAGE_THREAD)
    nap()
    after = resource.getrusage(resource.RUSAGE_THREAD)
    return {"nap": after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw}


def everything():
    began = time.monotonic()
    counts = calls(300, 10)
    nap()
    return {**counts, "seconds": time.monotonic() - began}


def through_ctypes():
    import ctypes

    getppid = ctypes.CDLL(None).getppid
    print("ready", flush=True)
    sys.stdin.readline()
    for _ in range(1000):
        getppid()
    return 1000


def forever():
    print("ready", flush=True)
    while True:
        ask_often(1000)


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
