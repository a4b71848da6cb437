"""Judges the table of endpoints by the timers of tests/workloads/handlers.py."""

import math
import random

import pytest
from support.product import report_of


def mixed(counts: dict[str, int]) -> list[str]:
    requests = [request for request, count in counts.items() for _ in range(count)]
    random.Random(1).shuffle(requests)
    return requests


def percentile(times: list[float], percent: int) -> float:
    return sorted(times)[math.ceil(len(times) * percent / 100) - 1]


def endpoints(capture, *flags) -> dict[str, dict]:
    return {row["name"]: row for row in report_of(capture, *flags)["requests"]}


def expect_timers(row: dict, inner: list[float], outer: list[float] | None = None) -> None:
    """A request holds its handler, which `inner` times. `outer` times all that the application did."""
    assert row["count"] == pytest.approx(len(inner), rel=0.1), row
    for percent in (50, 99) if min(len(inner), row["count"]) >= 100 else (50,):
        least, most = (percentile(times, percent) for times in (inner, outer or inner))
        assert 0.8 * least <= row[f"p{percent}_ns"] / 1e9 <= 1.2 * most, (percent, least, most, row)


def first_cause(row: dict) -> tuple[str, str | None]:
    cause = row["slow"]["causes"][0]
    return cause["name"], cause["wait"]
