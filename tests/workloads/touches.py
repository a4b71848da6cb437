"""Fills memory in small and in huge pages, and prints by how much each function raised its own RSS."""

import collections
import json
import mmap
import resource
import select
import sys

PAGE = resource.getpagesize()
risen = collections.Counter()


def anonymous_bytes():
    with open("/proc/self/smaps_rollup") as rollup:
        return next(int(line.split()[1]) << 10 for line in rollup if line.startswith("Anonymous:"))


def small(region):
    for offset in range(0, len(region), PAGE):
        region[offset] = 1


def huge(region):
    for offset in range(0, len(region), PAGE):
        region[offset] = 1


def fill(function, megabytes, advice):
    region = mmap.mmap(-1, megabytes << 20, flags=mmap.MAP_PRIVATE)
    region.madvise(advice)
    before = anonymous_bytes()
    function(region)
    risen[function.__name__] += anonymous_bytes() - before
    region.close()


def rival():
    """Takes the CPU at short intervals, and faults each time."""
    print("ready", flush=True)
    while True:
        with mmap.mmap(-1, PAGE, flags=mmap.MAP_PRIVATE) as region:
            region[0] = 1
        select.select([], [], [], 0.0001)


if sys.argv[1:] == ["rival"]:
    rival()
for _ in range(10):
    fill(small, 4, mmap.MADV_NOHUGEPAGE)
    fill(huge, 40, mmap.MADV_HUGEPAGE)
print(json.dumps(risen))
