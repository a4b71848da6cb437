"""Keeps programs in memory while the tests run.

Some hosts page idle files out within a minute. pyebpf then reads an interpreter's tables from the disk while
that runs, and rightly marks the stacks of that time. Tests that are not about a slow disk must not have one.
"""

import ctypes
import functools
import mmap
import os
import re
import subprocess
from pathlib import Path

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
_MAP_LOCKED = 0x2000


@functools.cache
def _lock(path: Path) -> None:
    """It lasts as long as this process. Without root it fails, and then no test samples."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        _libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED | _MAP_LOCKED, file.fileno(), 0)


def keep(program: Path) -> None:
    """With the libraries that it links."""
    linked = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    for path in (program, *map(Path, re.findall(r"(/\S+) \(0x", linked))):
        _lock(path.resolve())
