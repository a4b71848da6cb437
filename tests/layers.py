#!/usr/bin/python3
"""Fails if a folder of user/ includes a header of a later one, or if files include each other in a cycle."""

import graphlib
import re
import sys
from pathlib import Path

# Each folder may use those before it, unless APART says otherwise.
ORDER = [
    *("base", "binary", "naming", "process", "python"),
    *("profile", "capture", "known", "foreign", "dataset", "reading", "tables", "findings", "diff"),
    *("kernel", "modules", "targets", "stacks", "accounting", "requests", "sampler"),
    *("export", "page", "report", "dump", "heap", "top", "agent", "doctor", "cli"),
]
SAMPLING = {"kernel", "modules", "targets", "stacks", "accounting", "requests", "sampler"}
APART = {
    "profile": {"binary", "naming", "process", "python"},
    "capture": {"binary", "naming", "process", "python"},
    "accounting": {
        "kernel",
        "modules",
        "targets",
        "stacks",
        "foreign",
        "dataset",
        "reading",
        "tables",
        "findings",
        "diff",
    },
    "export": SAMPLING,
    "page": SAMPLING,
    "report": SAMPLING,
    "dump": SAMPLING,
    "top": SAMPLING,
}


def problems(root: Path) -> list[str]:
    found = [f"{path.name}/ is not in ORDER" for path in root.iterdir() if path.name not in ORDER]
    # A header and its .c file are one unit.
    uses: dict[str, set[str]] = {}
    for path in sorted(root.glob("*/*.[ch]")):
        folder, unit = path.parent.name, f"{path.parent.name}/{path.stem}"
        for other, name in re.findall(r'^#include "(\w+)/(\w+)\.h"', path.read_text(), re.M):
            if other not in ORDER or folder not in ORDER or f"{other}/{name}" == unit:
                continue
            uses.setdefault(unit, set()).add(f"{other}/{name}")
            if ORDER.index(other) > ORDER.index(folder) or other in APART.get(folder, ()):
                found.append(f"{path} includes {other}/{name}.h, which {folder}/ may not use")
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as cycle:
        found.append("these include each other: " + " <- ".join(cycle.args[1]))
    return found


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or 0)
