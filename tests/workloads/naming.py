"""Runs code that names files of its own choice as its source. The first argument says how."""

import os
import sys
import time

SPIN = """def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
"""


def spin_in(path, seconds):
    scope = {"time": time}
    exec(compile(SPIN, path, "exec"), scope)
    scope["spin"](seconds)


def as_nobody(path):
    spin_in(__file__, 0.2)
    os.setgroups([])
    os.setgid(65534)
    os.setuid(65534)
    spin_in(path, 0.3)
    print(os.access(path, os.R_OK))


def in_many_spellings(path):
    directory, name = os.path.split(path)
    for first in range(1, 1 << 30, 300):
        chain = lambda: spin_in(__file__, 0.05)  # noqa: E731
        for number in range(first, first + 300):
            steps = "".join("./" if bit == "1" else "/" for bit in bin(number)[2:])
            scope = {"inner": chain}
            exec(compile("def link(): inner()", directory + "/" + steps + name, "exec"), scope)
            chain = scope["link"]
        chain()


def in_turn(*paths):
    while True:
        for path in paths:
            spin_in(path, 0.02)


print("ready", flush=True)
sys.stdin.readline()
globals()[sys.argv[1]](*sys.argv[2:])
