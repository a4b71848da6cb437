"""Small pprof profiles, encoded by hand."""

import gzip

from support.capture import MS, uleb


def message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        uleb(number << 3, value) if isinstance(value, int) else uleb(number << 3 | 2, len(value)) + value
        for number, value in fields
    )


def pprof(measures: list[tuple[str, str]], values: list[int], location: int = 7) -> bytes:
    """By pprof's profile.proto: one sample in spin, at 100 Hz."""
    strings = ["", "spin", "/srv/app.py", "cpu", "nanoseconds", *(word for pair in measures for word in pair)]
    return gzip.compress(
        message(
            *((1, message((1, strings.index(name)), (2, strings.index(unit)))) for name, unit in measures),
            (2, message((1, location), *((2, value) for value in values))),
            (4, message((1, 7), (4, message((1, 9), (2, 4))))),
            (5, message((1, 9), (2, 1), (4, 2))),
            *((6, text.encode()) for text in strings),
            (11, message((1, 3), (2, 4))),
            (12, 10 * MS),
        )
    )
