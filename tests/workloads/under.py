"""under.py CONDITIONS SCRIPT ARGUMENT...: runs a workload under those of the conditions that lie within it.

tests/support/rough.py has the others. Each function here takes what is to run under it.
"""

import mmap
import os
import subprocess
import sys
import threading
import time

MAP_NORESERVE = 0x4000
DEPTH = 100
kept = []


def forked(run):
    kept.extend(bytes(bytearray([number])) * (1 << 20) for number in range(128))
    if os.fork():
        os._exit(bool(os.wait()[1]))
    run()


def crowd(run):
    nothing, parents_end = os.pipe()
    for _ in range(200):
        if not os.fork():
            os.close(parents_end)
            os.read(nothing, 1)
            os._exit(0)
    run()


def reserved(run):
    kept.append(mmap.mmap(-1, 64 << 30, flags=mmap.MAP_PRIVATE | MAP_NORESERVE))
    run()


def come_and_go():
    while True:
        brief = threading.Thread(target=subprocess.call, args=(["true"],))
        brief.start()
        brief.join()


def churn(run):
    thread = threading.Thread(target=come_and_go)
    thread.daemon = True
    thread.start()
    run()


def aged(run):
    """A process that starts during a recording is read in full for its first 10 s."""
    time.sleep(10.5)
    run()


def deep(run):
    for level in range(DEPTH):
        scope = {"inner": run}
        exec(compile("def layer_%d():\n    inner()" % level, "/layers.py", "exec"), scope)
        run = scope["layer_%d" % level]
    run()


def workload():
    with open(sys.argv[0]) as script:
        code = compile(script.read(), sys.argv[0], "exec")
    exec(code, {"__name__": "__main__", "__file__": sys.argv[0]})


def within(conditions):
    return conditions[0](lambda: within(conditions[1:])) if conditions else workload()


chosen = sys.argv[1].split(",")
del sys.argv[:2]
within([each for each in (forked, crowd, reserved, churn, aged, deep) if each.__name__ in chosen])
