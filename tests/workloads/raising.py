"""After a line on its input, raises a known number of exceptions in a thread, a forked child and itself."""

import ctypes
import os
import sys
import threading

word = ctypes.c_long()


class Declined(Exception):
    pass


def deep(depth):
    if depth:
        deep(depth - 1)
    raise Declined  # Declined


def swallow(times):
    for _ in range(times):
        try:
            {}[0]  # KeyError
        except KeyError:
            pass
        try:
            deep(3)
        except Declined:
            pass


def write(times):
    for number in range(times):
        word.value = number  # word


sys.stdout.write("%d\n" % ctypes.addressof(word))  # noqa: UP031
sys.stdout.flush()
sys.stdin.readline()
thread = threading.Thread(target=swallow, args=(100,))
thread.start()
thread.join()
if not os.fork():
    swallow(100)
    sys.stdout.write("done\n")
    sys.stdout.flush()
    sys.stdin.readline()
    os._exit(0)
swallow(100)
write(50)
sys.stdout.write("done\n")
sys.stdout.flush()
sys.stdin.readline()
