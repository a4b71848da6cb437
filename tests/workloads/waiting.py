"""Programs that wait. The argument names one. Each prints what it measured of itself, as JSON."""

import gc
import json
import os
import select
import sys
import threading
import time

clock = getattr(time, "perf_counter", time.time)


def say(value):
    sys.stdout.write(json.dumps(value) + "\n")
    sys.stdout.flush()


def start(function, *args):
    thread = threading.Thread(target=function, args=args, name=function.__name__)
    thread.daemon = True
    thread.start()
    return thread


def timed(functions, rounds):
    spent = dict((function.__name__, 0) for function in functions)
    for _ in range(rounds):
        for function in functions:
            began = clock()
            function()
            spent[function.__name__] += clock() - began
    say(spent)


def mixture():
    def sleeps():
        time.sleep(0.05)

    def selects():
        select.select([], [], [], 0.03)

    def computes():
        end = clock() + 0.02
        while clock() < end:
            pass

    timed([sleeps, selects, computes], 15)


def rapid():
    """Far more switches than can be walked, and then a long sleep, again and again."""
    there, back = os.pipe(), os.pipe()

    def echo():
        while True:
            os.write(back[1], os.read(there[0], 1))

    def chatters():
        for _ in range(4000):
            os.write(there[1], b"x")
            os.read(back[0], 1)

    def rests():
        time.sleep(0.08)

    start(echo)
    timed([chatters, rests], 10)


def deadlock():
    import faulthandler

    locks = [threading.Lock(), threading.Lock()]
    both = threading.Barrier(2)

    def forward():
        with locks[0]:
            both.wait()
            locks[1].acquire()

    def backward():
        with locks[1]:
            both.wait()
            locks[0].acquire()

    start(forward), start(backward)
    time.sleep(0.3)
    with open(sys.argv[2], "w") as out:
        faulthandler.dump_traceback(out)
    say("stuck")
    sys.stdin.read()


def blocked():
    def stuck():
        say(sys._getframe().f_lineno), sys.stdin.read()

    start(stuck).join()


def contention():
    import hashlib

    def hog():
        while True:
            pass

    def hasher(data):
        while True:
            hashlib.sha256(data)

    def queued():
        with open("/proc/thread-self/schedstat") as counters:
            return int(counters.read().split()[1]) / 1e9

    def waker():
        late, before = 0, queued()
        for _ in range(250):
            began = clock()
            time.sleep(0.001)
            late += clock() - began - 0.001
        say({"late": late, "queued": queued() - before})

    start(hog), start(hasher, b"x" * 50000000)
    start(waker).join()
    os._exit(0)


def starved():
    """One thread waits for a GIL that the other never gives up."""

    def waiter():
        while True:
            time.sleep(0.01)

    sys.setswitchinterval(1000)
    say(start(waiter).native_id)
    while True:
        pass


def garbage():
    spent = [0.0]

    def note(phase, _):
        spent[0] += time.thread_time() * (1 if phase == "stop" else -1)

    def allocates():
        kept = []
        for i in range(700000):
            kept.append([i])
            kept[-1].append(kept[-1])

    gc.callbacks.append(note)
    began = time.thread_time()
    # Long enough that one pause of the host does not move the share.
    while time.thread_time() - began < 3:
        allocates()
    say(spent[0] / (time.thread_time() - began))
    os._exit(0)


globals()[sys.argv[1]]()
