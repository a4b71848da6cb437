"""One thread computes in two functions, one sleeps in two, and one keeps waiting for the GIL.

An argument makes that one's sleeps and waits so many times longer.
"""

import random
import sys
import threading
import time

SLOWER = int(sys.argv[1]) if sys.argv[1:] else 1


def spin(seconds):
    end = time.thread_time() + seconds * random.uniform(0.5, 1.5)
    while time.thread_time() < end:
        sum(range(300))


def heavy():
    spin(0.03)


def light():
    spin(0.01)


def long_nap():
    time.sleep(0.2)


def short_nap():
    time.sleep(0.05)


def poll():
    time.sleep(0.001 * SLOWER)


def repeat(*functions):
    while True:
        for function in functions:
            function()


sys.setswitchinterval(0.005 * SLOWER)
threading.Thread(target=repeat, args=(long_nap, short_nap), daemon=True).start()
threading.Thread(target=repeat, args=(poll,), daemon=True).start()
print(flush=True)
repeat(heavy, light)
