"""Reads the clock under a deep stack, and prints for each window how long it was kept from doing so."""

import random
import sys
from collections.abc import Callable
from time import monotonic_ns
from typing import Any

# Long enough that what pyebpf does only every 134 ms is in each.
WINDOW = 135_000_000
# One round of the loop takes well under this.
GAP = 1000
# The inner part of the stack is replaced this often, by one of so many.
VISIT, BRANCHES = 300_000, 8
OUTER, INNER, FILES = 67, 30, 20
PATH = "/srv/storefront/releases/current/venv/lib/python3/site-packages/framework/handlers/layer_{}.py"

Step = Callable[[int], Any]
rng = random.Random(1)
watched = lost = longest = 0


def watch(_: int) -> None:
    global watched, lost, longest
    began = last = monotonic_ns()
    end = began + VISIT
    while last < end:
        now = monotonic_ns()
        if now - last > GAP:
            lost += now - last
            longest = max(longest, now - last)
        last = now
    watched += last - began


def chain(name: str, depth: int, step: Step) -> Step:
    """Different functions of 10 to 60 lines, of which every eighth makes its call through C."""
    for number in range(depth):
        lines = [
            f"        total += len(request.items[{n}].name) * rate.get({n}, 1)\n"
            for n in range(rng.randint(7, 57))
        ]
        call = "list(map(inner, [request]))" if number % 8 == 7 else "inner(request)"
        source = f"def {name}_step_{number}(request):\n    if request:\n{''.join(lines)}    return {call}"
        scope: dict[str, Any] = {"inner": step}
        exec(compile(source, sys.intern(PATH.format(rng.randrange(FILES))), "exec"), scope)
        step = scope[f"{name}_step_{number}"]
    return step


def serve(_: int) -> None:
    global watched, lost, longest
    branches = [chain(f"view_{number}", INNER, watch) for number in range(BRANCHES)]
    while True:
        began = monotonic_ns()
        while watched < WINDOW:
            rng.choice(branches)(0)
        print(began, watched, lost, longest, flush=True)
        watched = lost = longest = 0


chain("middleware", OUTER, serve)(0)
