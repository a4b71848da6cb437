"""Judges the stalls of an event loop by the times that tests/workloads/stalls.py takes."""

# The capture's times are converted from another clock than the program's.
SLACK = 0.002


def span(stall: dict) -> tuple[float, float]:
    return stall["start_ns"] / 1e9, (stall["start_ns"] + stall["duration_ns"]) / 1e9


def expect_loop_stalls(stalls: list[dict], own: dict) -> list[dict]:
    """Gives the stall of each planted one. A busy machine may add others, but none outlasts a turn."""
    for start, end in map(span, stalls):
        assert sum(start + SLACK < turn < end - SLACK for turn in own["turns"]) <= 1, (start, end)
    found = []
    for planted in own["planted"]:
        began, ended = planted["start"] + SLACK, planted["start"] + planted["duration"] - SLACK
        (stall,) = (stall for stall in stalls if span(stall)[0] < ended and began < span(stall)[1])
        assert span(stall)[0] <= began and ended <= span(stall)[1], (stall, planted)
        assert stall["kind"] == "loop"
        assert planted["function"] in (frame["name"] for frame in stall["stack"])
        found.append(stall)
    return found
