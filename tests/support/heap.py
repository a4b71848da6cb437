"""Runs `pyebpf heap`, and knows the lines that a workload marks as guilty."""

import json
from pathlib import Path

from support.product import run


def heap_of(pid: int, *flags: object, **options) -> dict:
    return json.loads(run("heap", "-p", pid, "--json", *flags, **options).stdout)


def growing(heap: dict) -> dict[str, set[int]]:
    """The lines that add to each holder that grows."""
    rows = (row for row in heap["holders"] if row["grows"])
    return {row["path"]: {line["line"] for line in row["grown_by"]} for row in rows}


def lines_marked(workload: Path, mark: str) -> set[int]:
    lines = workload.read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}")}
