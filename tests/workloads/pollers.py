"""COUNT named threads that each wake every NAP seconds, evenly spread. With 0 they wait for good."""

import os
import sys
import threading
import time

count, nap = int(sys.argv[1]), float(sys.argv[2])
go, begun = threading.Event(), []


def poll():
    time.sleep(nap)


def work(index):
    go.wait()
    time.sleep(nap * index / count)
    begun.append(index)
    while True:
        poll()


threading.stack_size(128 * 1024)
for index in range(count):
    threading.Thread(target=work, args=(index,), name=f"poller-{index}", daemon=True).start()
if nap:
    go.set()
    while len(begun) < count:
        time.sleep(nap)
time.sleep(0.3 + 3 * nap)
print(flush=True)
sys.stdin.read()
os._exit(0)
