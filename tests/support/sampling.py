"""How far a count of samples may be from what the program measured of itself.

The bounds are those of independent samples. A timer's are more even, so chance fails a check less than once
in 100,000 runs. To tighten a check, take more samples.

A hypervisor may take a CPU away from under a running thread. The timer and the scheduler's events count that
time as running, and the thread's own CPU clock does not. So a check adds what the kernel measured of it.
"""

import os
from pathlib import Path

import pytest

SIGMAS = 4.5


def _stolen_since_boot() -> float:
    return int(Path("/proc/stat").read_text().split(maxsplit=9)[8]) / os.sysconf("SC_CLK_TCK")


class Steal:
    """The seconds for which a hypervisor has held this machine's CPUs during the present test."""

    before = 0.0

    @classmethod
    def restart(cls) -> None:
        cls.before = _stolen_since_boot()

    @classmethod
    def seconds(cls) -> float:
        return _stolen_since_boot() - cls.before


def _moved_since_boot() -> int:
    lines = Path("/proc/vmstat").read_text().splitlines()
    return sum(
        int(line.split()[1]) for line in lines if line.startswith(("pgmigrate_", "thp_collapse_alloc"))
    )


class Moves:
    """How many pages the kernel has moved during the present test. Nobody can read one meanwhile."""

    before = 0

    @classmethod
    def restart(cls) -> None:
        cls.before = _moved_since_boot()

    @classmethod
    def pages(cls) -> int:
        return _moved_since_boot() - cls.before


def margin(variance: float) -> float:
    """The second term is for the long tail of a small count."""
    return SIGMAS * variance**0.5 + SIGMAS**2 / 6


def samples_of(seconds: float, hz: float):
    """Equals any number of samples that so much CPU time may get."""
    half_stolen = Steal.seconds() * hz / 2
    return pytest.approx(seconds * hz + half_stolen, abs=margin(seconds * hz) + half_stolen)


def share_of(share: float, samples: int, stolen: float = 0):
    """Equals any share that so many samples may show for this true one, with a share of stolen time."""
    return pytest.approx(share, abs=margin(samples * share * (1 - share)) / samples + stolen)


def expect_shares(found: dict[str, int], spent: dict[str, float], at_least: int) -> None:
    """The samples are divided as the program's own clock divides its time."""
    samples, seconds = sum(found.values()), sum(spent.values())
    stolen = Steal.seconds() / (seconds + Steal.seconds())
    assert samples >= at_least, found
    assert {name: count / samples for name, count in found.items()} == {
        name: share_of(own / seconds, samples, stolen) for name, own in spent.items()
    }
