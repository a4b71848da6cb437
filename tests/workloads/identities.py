"""Blocks in a frame whose values tell which job it is."""

import collections
import dataclasses
import datetime
import enum
import pathlib
import sys
import uuid

JOB = "nightly-7"
Row = collections.namedtuple("Row", "x y")


class State(enum.IntEnum):
    RETRY = 3


class Colour(enum.Enum):
    RED = "red"


class SafeText(str):
    pass


class Cents(int):
    pass


@dataclasses.dataclass
class Order:
    id: int
    next: object


class Slotted:
    __slots__ = ("key", "unset")

    def __init__(self):
        self.key = "k"


def execute(**_):
    sql = "SELECT " + "t.column, " * 60 + "1 FROM t WHERE id = 5"
    order, slotted, state, colour = Order(42, Order(43, None)), Slotted(), State.RETRY, Colour.RED
    text, cents, row = SafeText("hi"), Cents(-250), Row(1, "b")
    day, span = datetime.date(2020, 1, 2), datetime.timedelta(days=1, milliseconds=500)
    when = datetime.datetime(2020, 1, 2, 3, 4, 5, 6, datetime.timezone(datetime.timedelta(hours=-3.5)))
    path, key = pathlib.Path("/srv") / "in.csv", uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
    counts, drained = collections.Counter(a=2), dict.fromkeys(range(100_000))
    for number in range(99_999):
        del drained[number]
    print(len(locals()), flush=True)
    sys.stdin.readline()


def spin(job):
    print("ready", flush=True)
    while True:
        descend(30)


def descend(depth):
    return depth and descend(depth - 1)


spin("job-9") if sys.argv[1:] else execute()
