"""dump --locals identifies the job."""

import json

import pytest
from support.interpreters import require
from support.product import WORKLOADS, let_settle, run, started

IDENTITIES = WORKLOADS / "identities.py"
SQL = "SELECT " + "t.column, " * 60 + "1 FROM t WHERE id = 5"
EXPECTED = {
    "sql": f"{SQL[:200]!r}...{SQL[-100:]!r} ({len(SQL)} long)",
    "order": "<Order id=42, next=<Order>>",
    "slotted": "<Slotted key='k'>",
    "state": "<State.RETRY: 3>",
    "colour": "<Colour.RED: 'red'>",
    "text": "SafeText('hi')",
    "cents": "Cents(-250)",
    "row": "Row(x=1, y='b')",
    "day": "datetime.date('2020-01-02')",
    "span": "datetime.timedelta(seconds=86400.5)",
    "when": "datetime.datetime('2020-01-02 03:04:05.000006-03:30')",
    "path": "PosixPath('/srv/in.csv')",
    "key": "UUID('f81d4fae-7dec-11d0-a765-00a0c91e6bf6')",
    "counts": "Counter({'a': 2})",
    "drained": "{99999: None}",
    "number": "99998",
    "_": "{}",
}


def python_frames_of(pid, *flags):
    (process,) = json.loads(run("dump", pid, "--json", "--frames", "python", *flags).stdout)["processes"]
    return [frame for frame in process["threads"][0]["frames"] if frame["kind"] == "python"]


def values_in(frame):
    return {local["name"]: local["value"] for local in frame["locals"]}


@pytest.mark.parametrize(
    "name", ["pyenv-3.8", "conda-3.10", "debian", "conda-3.12", "conda-3.14t", "conda-3.15"]
)
def test_values_that_identify_a_job(name):
    with started(require(name).executable, IDENTITIES) as child:
        let_settle(child.pid)
        execute, module = python_frames_of(child.pid, "--locals")
        whole, _ = python_frames_of(child.pid, "--max-text", 1000)
    assert values_in(execute) == EXPECTED and len(EXPECTED) == int(child.greeting)
    assert values_in(module) == {"JOB": "'nightly-7'"}
    assert values_in(whole)["sql"] == repr(SQL)


@pytest.mark.full
def test_a_running_thread_has_its_steady_values_and_says_which_it_lacks():
    with started(require("debian").executable, IDENTITIES, "spin") as child:
        dumps = [python_frames_of(child.pid, "--locals") for _ in range(4)]
    for frames in dumps:
        assert [values_in(frame) for frame in frames if frame["name"] == "spin"] == [{"job": "'job-9'"}]
        assert all(frame["locals_read"] == bool(frame["locals"]) for frame in frames)
