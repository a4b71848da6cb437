"""Holds a megabyte, raises 20 exceptions once it is recorded, and ends."""

import contextlib
import os
import time

KEPT = [bytes(1000) for _ in range(1000)]
open("swallows.ready", "w").close()
while not os.path.exists("swallows.data"):
    time.sleep(0.1)
time.sleep(0.5)
for _ in range(20):
    with contextlib.suppress(ZeroDivisionError):
        KEPT.append(1 // 0)
time.sleep(0.5)
