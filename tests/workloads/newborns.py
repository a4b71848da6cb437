"""Starts so many threads or processes, one after another, in the way that the first argument names."""

import contextlib
import os
import subprocess
import sys
import threading


def thread():
    started = threading.Thread(target=int)
    started.start()
    started.join()


def spawn():
    with contextlib.suppress(FileNotFoundError):
        os.posix_spawn("/absent", ["absent"], {})


def vfork():
    with contextlib.suppress(FileNotFoundError):
        subprocess.run(["/absent"], check=False)


def storm(start, count):
    for _ in range(count):
        start()


print("ready", flush=True)
sys.stdin.readline()
storm(globals()[sys.argv[1]], int(sys.argv[2]))
print("done", flush=True)
sys.stdin.readline()
