"""hidden_names.py LIBRARY: spins in code that only a debug file names, and in some that a perf map does."""

import ctypes
import mmap
import os
import sys

# mov ecx, 1 << 22; dec ecx; jnz back; ret
COUNT_DOWN = bytes.fromhex("b900004000 ffc9 75fc c3")

page = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(COUNT_DOWN)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
with open(f"/tmp/perf-{os.getpid()}.map", "w") as perf_map:
    print(f"{address:x} {len(COUNT_DOWN):x} named_by_perf_map", file=perf_map)
generated, library = ctypes.CFUNCTYPE(None)(address), ctypes.CDLL(sys.argv[1])
while True:
    generated()
    library.spin()
