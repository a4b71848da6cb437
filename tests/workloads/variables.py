"""Blocks in a frame that holds one value of each kind. It runs on every version, and prints their repr()."""

import json
import sys
import threading


class Order(object):  # noqa: UP004
    def __repr__(self):
        raise AssertionError("no code of the target may run")


def outer(job):
    def query(sql, limit=10, *rest, **named):
        nothing, yes, no, ratio, whole = None, True, False, 0.1, 3.0
        negative, zero, large = -(2**40) - 1, 0, 10**30
        row, one, ids, flags = (1, "a", [2.5]), (7,), [1, 2, 3], {5}
        options = {"retries": 3}
        order, vast, many, page = Order(), 10**100, list(range(1000)), "x" * 5000
        hostile, raw = "\x1b[2J\n", b"\xff\x00a"
        ring = []
        ring.append(ring)
        shown = dict(locals())
        del shown["order"]
        print(json.dumps({name: repr(value).rstrip("L") for name, value in shown.items()}))
        del shown
        sys.stdout.flush()
        sys.stdin.readline()
        return job

    query("SELECT * FROM orders", 5, 6, lock=1)


worker = threading.Thread(target=outer, args=("job-42",), name="worker")
worker.start()
worker.join()
