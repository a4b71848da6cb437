"""Hardly two samples have the same stack."""

import random
import time


def leaf():
    for _ in range(2000):
        pass


def wander(depth):
    if not depth:
        return leaf()
    if random.random() < 0.5:
        return wander(depth - 1)
    return wander(depth - 1)


while time.process_time() < 1:
    wander(60)
