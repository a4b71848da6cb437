"""asyncio's tasks, running and suspended, and dump's groups and values."""

import json
import re
from collections import Counter

import pytest
from support.interpreters import require
from support.product import WORKLOADS, folded, let_settle, markers, names, record, run, second_half, started
from support.sampling import share_of

AWAITS = WORKLOADS / "awaits.py"
VERSIONS = [
    "pyenv-3.8",
    "conda-3.9",
    "pyenv-3.10",
    "debian",
    "conda-3.12",
    "conda-3.13",
    "conda-3.14t",
    "conda-3.15",
]
WALL = ("--async", "--mode", "wall")


def dumped(pid, *flags):
    (process,) = json.loads(run("dump", pid, "--json", "--frames", "python", *flags).stdout)["processes"]
    return process


def own_part(stack):
    """The tasks' markers and the workload's coroutines, without asyncio's."""
    return [
        re.sub(r"Task-\d+", "", name).replace("task ]", "task]")
        for name in stack
        if name.startswith(("[task", "[awaited", "via_", "leaf_")) or name in ("main", "repeat", "opened")
    ]


def chain_of(way):
    return [
        *("[task]", "main", "[task]", "repeat", f"via_{way}"),
        *(["opened"] if way == "generator" else []),
        "[task given]" if way == "await" else "[task]",
        f"leaf_{way}",
    ]


def existed(stack):
    part = own_part(names(stack))
    ways = [name.partition("_")[2] for name in part if name.startswith(("via_", "leaf_"))]
    whole = chain_of(ways[0] if ways else "")
    return part == whole[: len(part)]


@pytest.mark.parametrize("name", VERSIONS)
def test_dump_agrees_with_all_tasks(name):
    with started(require(name).executable, AWAITS, 1, 1000) as child:
        let_settle(child.pid)
        tasks = dumped(child.pid, "--async")["tasks"]
    own, leaves = {}, 0
    for task in tasks:
        frames = task["frames"][::-1]
        start = max(i for i, frame in enumerate(frames) if frame["kind"] == "marker") + 1
        own[task["name"]] = [[frame["name"].split(".")[-1], frame["line"]] for frame in frames[start:]]
        if frames[start]["name"].startswith("leaf_"):
            leaves += 1
            assert own_part(frame["name"] for frame in frames) == chain_of(frames[start]["name"][5:])
    assert own == json.loads(child.greeting) and leaves >= 11


@pytest.mark.full_speed
@pytest.mark.parametrize("name", ["pyenv-3.8", "debian", "conda-3.13", "conda-3.15"])
def test_awaited_time_is_the_programs_own(name, capture):
    waited = json.loads(record(capture, require(name).executable, AWAITS, 4, 0.15, hz=999, flags=WALL).stdout)
    profile = folded(capture, "--frames", "python", "--awaiting")
    profile.expect_always(lambda stack: stack[0] == "[awaiting]")
    profile.expect_exact(existed, marked=0.02)
    for way, seconds in waited.items():
        assert profile.through(f"leaf_{way}").total / 1e6 == pytest.approx(seconds, rel=0.1), way
    # No task is charged for the time of one that it awaits.
    assert profile.total / 1e6 == pytest.approx(sum(waited.values()), rel=0.1)

    report = json.loads(run("report", capture, "--json").stdout)
    assert report["awaiting"]["total"] / 1e3 == pytest.approx(profile.total, rel=0.001)
    assert report["total"] / 1e3 == pytest.approx(folded(capture, "--no-awaiting").total, rel=0.001)
    assert folded(capture).total == pytest.approx(
        (report["total"] + report["awaiting"]["total"]) / 1e3, rel=0.001
    )


@pytest.mark.full_speed
@pytest.mark.parametrize("name", ["conda-3.9", "pyenv-3.10", "debian", "conda-3.12", "conda-3.14t"])
def test_no_chain_is_made_up_while_tasks_come_and_go(name, capture):
    record(capture, require(name).executable, AWAITS, 2, 0.002, hz=1999, flags=WALL)
    # The ways to the awaiters are learnt in the first moments.
    for part, marked in (((), 0.05), (second_half(capture), 0.001)):
        folded(capture, "--frames", "python", *part).through("burn").expect_exact(
            lambda stack: len(own_part(names(stack))) >= 7 and existed(stack), marked=marked, at_least=100_000
        )
    # How many of these tasks change while they are read is a matter of the machine's speed.
    waiting = folded(capture, "--frames", "python", "--awaiting")
    waiting.where(lambda stack: not markers(stack)).expect_always(existed, at_least=5_000_000)


@pytest.mark.full_speed
@pytest.mark.full
def test_few_tasks_change_while_they_are_read(capture):
    record(capture, require("debian").executable, AWAITS, 2, 0.03, hz=999, flags=WALL)
    folded(capture, "--frames", "python", "--awaiting").expect_exact(existed, marked=0.1, at_least=1_000_000)


@pytest.mark.full_speed
@pytest.mark.full
def test_a_few_of_very_many_tasks_stand_for_all(capture):
    with started(require("debian").executable, WORKLOADS / "many_tasks.py", 3000) as child:
        let_settle(child.pid)
        run("record", "-p", child.pid, "-d", 4, "-o", capture, *WALL)
    report = json.loads(run("report", capture, "--json").stdout)
    at_once = {line["name"]: line["charged"] / report["duration_ns"] for line in report["awaiting"]["lines"]}
    assert at_once["common"] + at_once["rare"] == pytest.approx(3000, rel=0.02)

    rounds = Counter()
    for when, weight in re.findall(
        r"([\d.]+): +(\d+) wall:$", run("script", capture, "--awaiting").stdout, re.M
    ):
        rounds[when] += int(weight)
    # Each round draws 64 tasks. Rounds of unequal weight are worth fewer equal ones.
    drawn = 64 * rounds.total() ** 2 // sum(weight**2 for weight in rounds.values())
    assert drawn > 1000
    assert at_once["rare"] / (at_once["common"] + at_once["rare"]) == share_of(0.25, drawn)


def test_a_dump_of_a_chain_of_tasks_is_linear():
    with started(require("debian").executable, WORKLOADS / "task_chain.py", 400) as child:
        let_settle(child.pid)
        tasks = dumped(child.pid, "--async", "--locals")["tasks"]
    names = [[frame["name"] for frame in task["frames"]] for task in tasks]
    assert len(tasks) == 400 and max(stack.count("link") for stack in names) == 9
    assert sum("[awaited by more tasks]" in stack for stack in names) == 400 - 9


def test_dump_groups_stacks_and_mentions_tasks():
    with started(require("debian").executable, WORKLOADS / "many_tasks.py", 40) as child:
        let_settle(child.pid)
        plain = run("dump", child.pid)
        text = run("dump", child.pid, "--async", "--frames", "python").stdout
    assert f"process {child.pid} also has 41 suspended tasks, which --async shows" in plain.stderr
    assert re.findall(r"^(\d+) tasks .*\n.*\n    (\w+)", text, flags=re.M) in (
        [("30", "common"), ("10", "rare")],
        [("10", "rare"), ("30", "common")],
    )


@pytest.mark.parametrize(
    "name", ["pyenv-2.7", "pyenv-3.6", "conda-3.10", "debian", "conda-3.12", "conda-3.14t", "conda-3.15"]
)
def test_locals(name):
    with started(require(name).executable, WORKLOADS / "variables.py") as child:
        (thread,) = (one for one in dumped(child.pid, "--locals")["threads"] if one["name"] == "worker")
        assert "SELECT" not in run("dump", child.pid, "--json").stdout
    query, outer = thread["frames"][:2]
    values = {local["name"]: local["value"] for local in query["locals"]}
    expected = json.loads(child.greeting) | {
        "order": "<Order>",
        "vast": "<int>",
        "flags": "{5}",
        "many": "[0, 1, 2, 3, 4, 5, 6, 7, ... 1000 items]",
        "page": f"'{'x' * 200}'...'{'x' * 100}' (5000 long)",
        "ring": "[[[... 1 item]]]",
    }
    assert values == expected
    assert [local["name"] for local in query["locals"] if local["argument"]] == [
        "sql",
        "limit",
        "rest",
        "named",
    ]
    assert [local for local in outer["locals"] if local["argument"]] == [
        {"name": "job", "value": "'job-42'", "argument": True}
    ]


@pytest.mark.parametrize("name", ["debian", "conda-3.12"])
def test_locals_of_suspended_tasks(name):
    with started(require(name).executable, WORKLOADS / "many_tasks.py", 8) as child:
        let_settle(child.pid)
        tasks = dumped(child.pid, "--async", "--locals")["tasks"]
    jobs = [
        frame["locals"][0]["value"]
        for task in tasks
        for frame in task["frames"]
        if frame["name"] in ("common", "rare")
    ]
    assert sorted(jobs) == list("01234567")
