"""Holds so many objects, and prints how much work it has done at each line of its input.

With `raising`, its work raises an exception each 10 microseconds.
"""

import gc
import sys
import threading
import time


class Row:
    def __init__(self, number):
        self.number, self.name, self.tags = number, f"row {number}", [number / 3]


def answer():
    for _ in sys.stdin:
        print(done, time.monotonic(), flush=True)


def work(size):
    sum(range(size))
    if sys.argv[2] == "raising":
        try:
            {}[0]
        except KeyError:
            return


gc.disable()
ROWS = {str(number): Row(number) for number in range(int(sys.argv[1]) // 6)}
began = time.thread_time()
for _ in range(2000):
    work(1000)
size, done = int(1000 * 10e-6 * 2000 / (time.thread_time() - began)), 0
threading.Thread(target=answer, daemon=True).start()
print("ready", flush=True)
while True:
    work(size)
    done += 1
