#!/usr/bin/python3
"""Fails if a C macro evaluates an argument twice, which would repeat a call or an increment in it."""

import re
import sys
from pathlib import Path

DEFINITION = re.compile(r"^#define (\w+)\(([^)]*)\)(.*)", re.M)
UNEVALUATED = re.compile(r"\b(?:sizeof|__typeof__)\(")
# By convention, a parameter with such a name takes an identifier, a type, a literal or a macro.
NO_EXPRESSION = re.compile(r"(\w+_)?(name|type|field|literal)|[A-Z]+")


def without_unevaluated(body: str) -> str:
    while found := UNEVALUATED.search(body):
        depth, end = 1, found.end()
        while depth:
            depth += {"(": 1, ")": -1}.get(body[end], 0)
            end += 1
        body = body[: found.start()] + body[end:]
    return re.sub(r'"[^"]*"|\w+##\w+|#\w+|(?:\.|->)\w+', " ", body)


def problems(path: Path) -> list[str]:
    found = []
    for macro, parameters, body in DEFINITION.findall(path.read_text().replace("\\\n", " ")):
        words = re.findall(r"\w+", without_unevaluated(body))
        for parameter in re.findall(r"\w+", parameters.replace("...", "__VA_ARGS__")):
            if words.count(parameter) > 1 and not NO_EXPRESSION.fullmatch(parameter):
                found.append(f"{path}: {macro} evaluates '{parameter}' more than once")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(problem for name in sys.argv[1:] for problem in problems(Path(name))) or 0)
