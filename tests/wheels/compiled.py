"""For Nuitka to compile. Its functions call the standard library, which stays bytecode and calls back."""

import heapq
import json


def weigh(number):
    return sum(digit * digit for digit in range(number % 50))


def rank():
    return heapq.nlargest(5, range(2000), key=weigh)


def work():
    print("ready", flush=True)
    while True:
        json.dumps(rank())


work()
