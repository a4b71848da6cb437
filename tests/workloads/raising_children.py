"""After a line on its input, forks one child after another. Each raises at once, and stays."""

import os
import sys

print(flush=True)
sys.stdin.readline()
for _ in range(int(sys.argv[1])):
    reading, writing = os.pipe()
    if not os.fork():
        try:
            {}[0]  # KeyError
        except KeyError:
            os.write(writing, b"!")
        os.read(0, 1)
        os._exit(0)
    os.read(reading, 1)
    os.close(reading)
    os.close(writing)
print("done", flush=True)
sys.stdin.readline()
