"""At every instruction of a few scenarios, the stack is the true one or is marked.

The truth does not come from the walkers: the open native calls are watched as they are made (stepper.h),
and the Python calls are declared in program.py.
"""

import ast
import functools
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import pytest
from support import interpreters
from support.product import ROOT

REPLAY = ROOT / "build/tests/replay/replay"
PROGRAM = Path(__file__).with_name("program.py")
SOURCE = PROGRAM.read_text()
FUNCTIONS = {node.name: node for node in ast.walk(ast.parse(SOURCE)) if isinstance(node, ast.FunctionDef)}
SCENARIOS = ("call", "resume", "delegate", "throw", "through_c", "reuse")
ROOTS = ("<module>", "main", "stretch")
MARKED = "marker 0 [unknown: "
EVAL = "_PyEval_EvalFrameDefault"

# Which stores come out of order is up to the compiler. Debian's 3.11 has more such moments than conda's.
BUILDS = ("conda-3.9", "conda-3.10", "debian", "conda-3.12", "conda-3.13", "conda-3.15")
# A short stack is the true one without its innermost frames. Its place in the program is real: a new frame's
# stale link may skip the true caller, but leads to a frame that is still waiting there.
ALLOWED = ("true", "short", "marked")
MAX_SHORT = 0.003
MAX_MARKED = 0.01
# 3.9's throw() takes the callers out of the chain for as long as it lasts.
MAX_MARKED_IN_UNLINKED_THROW = 0.8

# Functions from the root down, with program.py's prefixes.
Calls = tuple[str, ...]


class Frame(NamedTuple):
    kind: str
    line: int
    name: str


@functools.cache
def parse(stack: str) -> tuple[Frame, ...]:
    fields = (frame.split(" ", 2) for frame in stack.split("\t"))
    # From 3.11 a method's name starts with its class's.
    return tuple(Frame(kind, int(line), name.removeprefix("Box.")) for kind, line, name in fields)


@functools.cache
def functions(stack: str) -> list[str]:
    return [frame.name for frame in parse(stack) if frame.kind == "python"]


def timeline(scenario: str) -> list[Calls]:
    """Every Python stack of a stretch, in order."""
    stack = [*ROOTS]
    stacks = [ROOTS]
    script = f"{scenario}({ast.get_docstring(FUNCTIONS[scenario])})"
    for name, opens in re.findall(r"([*~]?\w+|\))(\(?)", script):
        if name != ")":
            stack.append(name)
            stacks.append(tuple(stack))
        if not opens:
            stack.pop()
            stacks.append(tuple(stack))
    return stacks


def names(calls: Calls) -> list[str]:
    return [name.lstrip("*~") for name in calls]


def has_true_lines(python: list[Frame]) -> bool:
    for caller, callee in pairwise(python):
        if callee.name not in SOURCE.splitlines()[caller.line - 1].partition("# calls")[2].split():
            return False
    return all(FUNCTIONS[f.name].lineno <= f.line <= FUNCTIONS[f.name].end_lineno for f in python[1:])


@functools.cache
def fault(stack: str, calls: Calls) -> str | None:
    """What is wrong with a stack whose Python functions are these calls, if anything."""
    frames = parse(stack)
    places = [i for i, frame in enumerate(frames) if frame.kind == "python"]
    if not has_true_lines([frames[i] for i in places]):
        return "a wrong line"
    if places[0] == 0:
        return "a Python frame outside the native stack"
    # Only the innermost activation can be without a frame, as it starts or ends.
    if any(frame.name.startswith(EVAL) for frame in frames[: places[-1]]):
        return "an activation without its frames"
    running = [(place, name) for place, name in zip(places, calls, strict=True) if name[0] != "~"]
    for (above, _), (place, name) in pairwise(running):
        if name[0] == "*" and all(frame.kind == "python" for frame in frames[above:place]):
            return "a frame in its caller's activation"
    return None


def align(runs: list[tuple[list[str], int]], stacks: list[Calls]) -> tuple[int, ...]:
    """For each run of instructions that show the same functions: its place in the timeline.

    Time never goes back, but may skip a stack, as when CPython makes a generator without running it.
    Of all such alignments, this is the one that leaves the fewest instructions unexplained.
    """
    best = [(0, ())] * len(stacks)
    for python, length in runs:
        earlier = accumulate(best, min)
        best = []
        for place, (cost, places) in enumerate(earlier):
            true = names(stacks[place])
            misfit = 0 if python == true else 1 if python == true[: len(python)] else 1000
            best.append((cost + misfit * length, (*places, place)))
    return best[-1][1]


def judge(scenario: str, stretch: str) -> Iterator[tuple[str, str]]:
    """For each instruction: one of ALLOWED, or what is wrong; and its line of the output."""
    unmarked = []
    for line in stretch.splitlines():
        _, native_is_true, stack = line.split("\t", 2)
        if MARKED in stack:
            yield "marked", line
        elif native_is_true != "1":
            yield "wrong native frames", line
        else:
            unmarked.append((line, stack))

    stacks = timeline(scenario)
    runs = [(python, list(run)) for python, run in groupby(unmarked, lambda pair: functions(pair[1]))]
    places = align([(python, len(run)) for python, run in runs], stacks)
    for (python, run), place in zip(runs, places, strict=True):
        calls = stacks[place][: len(python)]
        for line, stack in run:
            if len(python) < len(ROOTS) or python != names(calls):
                yield "a stack that is not there", line
            else:
                yield fault(stack, calls) or ("true" if calls == stacks[place] else "short"), line


def replay(python: interpreters.Interpreter, *arguments: str | Path) -> list[str]:
    command = [REPLAY, python.executable, "-BSs", *arguments]
    output = subprocess.check_output(command, text=True, env={"PYTHONHASHSEED": "0"}, timeout=120)
    return output.removesuffix("\n\n").split("\n\n")


@pytest.mark.parametrize("build", BUILDS)
def test_every_instruction_has_a_true_or_marked_stack(build: str) -> None:
    python = interpreters.require(build)
    # Stepping is slow and takes one CPU, so each half of the scenarios has a process of its own.
    with ThreadPoolExecutor() as pool:
        halves = pool.map(lambda half: replay(python, PROGRAM, *half), (SCENARIOS[:3], SCENARIOS[3:]))
    stretches = [stretch for half in halves for stretch in half]
    verdicts = {scenario: Counter[str]() for scenario in SCENARIOS}
    wrong: dict[str, str] = {}
    for scenario, stretch in zip([s for s in SCENARIOS for _ in ("cold", "warm")], stretches, strict=True):
        for verdict, line in judge(scenario, stretch):
            verdicts[scenario][verdict] += 1
            if verdict not in ALLOWED:
                wrong.setdefault(f"{scenario}: {verdict}", line)
        shown = set(re.findall(r"python \d+ (?:Box\.)?(\S+)", stretch))
        assert shown >= {name for calls in timeline(scenario) for name in names(calls)}
    print(build, dict(sum(verdicts.values(), Counter())))

    assert not wrong, "\n".join(f"{what}, first at {line}" for what, line in wrong.items())
    for scenario, counts in verdicts.items():
        unlinked = scenario == "throw" and python.version < (3, 10)
        limit = MAX_MARKED_IN_UNLINKED_THROW if unlinked else MAX_MARKED
        assert counts["short"] <= MAX_SHORT * counts.total(), scenario
        assert counts["marked"] <= limit * counts.total(), scenario


@pytest.mark.parametrize("build", ["conda-3.9", "conda-3.10"])
def test_a_generator_never_passes_for_the_outermost_frame(build: str) -> None:
    (stretch,) = replay(interpreters.require(build), PROGRAM.with_name("shallow.py"))
    stacks = [line.split("\t", 2)[2] for line in stretch.splitlines()]
    assert any("inner" in functions(stack) for stack in stacks)
    assert {functions(stack)[0] for stack in stacks if MARKED not in stack} == {"<module>"}
