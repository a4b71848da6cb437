"""Writes the fuzzers' starting inputs into DIRECTORY/TARGET/. Usage: seeds.py DIRECTORY REPLAY"""

import gzip
import lzma
import os
import shutil
import struct
import subprocess
import sys
import sysconfig
import types
import zipfile
from pathlib import Path

from formats.planted_pprof import pprof
from support import capture as c
from support import interpreters

SPECIMEN = Path(__file__).with_name("specimen.c")
STEPPED = Path(__file__).parents[1] / "replay/program.py"
READINGS = 8  # As in object_readings.h.
SMALL = "-O2 -shared -fPIC -nostartfiles -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,--build-id"


def run(*words: object) -> None:
    subprocess.run([str(word) for word in words], check=True)


def elf_files(elf: Path, cfi: Path) -> None:
    variants = {
        "old": "",
        "publishes": "-DPUBLISHES -ftls-model=initial-exec -fno-plt -Wl,--hash-style=sysv",
        "realigns": "-mstackrealign -mtls-dialect=gnu2" if os.uname().machine == "x86_64" else "-O0",
    }
    for name, flags in variants.items():
        run("gcc", *SMALL.split(), *flags.split(), "-o", elf / name, SPECIMEN)
        run("objcopy", "-O", "binary", "--only-section=.eh_frame", elf / name, cfi / name)

    packed = elf / "packed"
    run("objcopy", "--only-keep-debug", elf / "old", packed)
    packed.write_bytes(lzma.compress(packed.read_bytes(), check=lzma.CHECK_NONE, preset=0))
    run("objcopy", "-S", f"--add-section=.gnu_debugdata={packed}", elf / "old", elf / "embedded")
    run("objcopy", "-S", f"--add-gnu-debuglink={packed}", elf / "old", elf / "linked")
    packed.unlink()

    bare = bytearray((elf / "publishes").read_bytes())
    bare[0x28:0x30], bare[0x3C:0x40] = bytes(8), bytes(4)  # e_shoff, e_shnum and e_shstrndx
    (elf / "no-sections").write_bytes(bare)


def dwarf_files(dwarf: Path) -> None:
    for flags in ("-gdwarf-4", "-gdwarf-5", "-g -gz"):
        run("gcc", *SMALL.split(), *flags.split(), "-o", dwarf / flags[-1], SPECIMEN)


def extensions(directory: Path) -> None:
    source, headers = SPECIMEN.with_name("extension.c"), sysconfig.get_path("include")
    run("gcc", *SMALL.split(), "-s", f"-I{headers}", "-o", directory / "extension", source)


def jit_lists(directory: Path, elf: Path) -> None:
    """Memory at 0x10000000: a descriptor, two entries, and the one object that both describe."""
    base, start = 0x10000000, 0x100
    for name in ("old", "realigns"):
        image = bytearray((elf / name).read_bytes())
        (headers,), (count,) = struct.unpack_from("<Q", image, 0x28), struct.unpack_from("<H", image, 0x3C)
        for header in range(headers, headers + 64 * count, 64):
            address, offset = struct.unpack_from("<QQ", image, header + 16)
            struct.pack_into("<Q", image, header + 16, address and base + start + offset)
        lists = struct.pack("<IIQQ", 1, 1, 0, base + 24)
        lists += struct.pack(
            "<8Q", base + 56, 0, base + start, len(image), 0, base + 24, base + start, len(image)
        )
        (directory / name).write_bytes(lists.ljust(start, b"\0") + image)


def archives(directory: Path) -> None:
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(directory / str(method), "w", method) as archive:
            for name in ("__main__.py", "pkg/job.py"):
                archive.writestr(zipfile.ZipInfo(name), "print(1)\n" * 20, method)


def line_tables(lines: Path) -> None:
    for code in compile(Path(__file__).read_text(), "seeds", "exec").co_consts:
        if isinstance(code, types.CodeType):
            header = struct.pack("<Ii", code.co_firstlineno, len(code.co_code) - 2)
            (lines / code.co_name).write_bytes(header + code.co_linetable)


def captures(directory: Path) -> None:
    start = [c.native("_start", c.PYTHON), c.py("<module>"), c.native("_PyObject_MakeTpCall", c.PYTHON)]
    other = c.Thread(c.Process(200, container="c0ffee"), 201, "worker")
    for mode in c.Mode:
        capture = c.Capture(mode)
        weight = None if mode == c.Mode.CPU else 3 * c.MS
        capture.add([*start, c.py("f"), c.native("deflate", flags=c.INLINED)], 2, weight=weight, gil=True)
        capture.count("lost", 1)
        capture.clear()
        blocked = [c.marker("[truncated]", c.CUT), c.py("g", 7), c.native("read", c.LIBC), c.kernel("idle")]
        capture.add(blocked, 2, other, weight=weight, state=c.State(mode))
        whole = capture.write(directory / mode.name)
        whole.write_bytes(b"\0" + whole.read_bytes())
        records = subprocess.check_output(["zstd", "-d"], input=capture.chunks[0][8:])
        for output in range(8):
            (directory / f"{mode.name}-{output}").write_bytes(bytes([output | mode << 5]) + records)
    frame = b'{"name": "f", "file": "a.py", "line": 1}'
    sampled = b'{"name": "Thread 1 \\"a\\"", "unit": "seconds", "samples": [[0, 0]], "weights": [0.5]}'
    evented = b'{"unit": "seconds", "events": [{"type": "O", "frame": 0, "at": 0}, {"type": "C", "at": 1}]}'
    foreign = {
        "folded": b"[process 1 a];f (a.py:1);[GIL held by];g (libz.so) 5\n",
        "austin": b"# austin: 3\n# mode: full\n# duration: 9\nP1;T0:1;a.py:f:1;:GC: 5,1,0\n",
        "speedscope": b'{"profiles": [%s, %s], "shared": {"frames": [%s]}}' % (sampled, evented, frame),
        "pprof": gzip.decompress(pprof([("samples", "count"), ("cpu", "seconds")], [1, 2])),
    }
    for name, content in foreign.items():
        (directory / name).write_bytes(b"\7foreign:" + content)


def snapshots(directory: Path, replay: str) -> None:
    """From this Python, and from one of each other kind of frame chain that is installed."""
    others = map(interpreters.find, ("conda-3.9", "conda-3.10", "conda-3.12", "conda-3.14t", "conda-3.15"))
    for python in (sys.executable, *(other.executable for other in others if other)):
        command = [replay, "--snapshots", directory, python, "-BSs", STEPPED, "delegate", "throw"]
        subprocess.run(command, env={"PYTHONHASHSEED": "0"}, check=True)


def subjects(directory: Path, seeds: Path) -> None:
    """A directory for each installed layout of objects, and an input without lies for each reading."""
    names = ("pyenv-2.7", *(f"conda-3.{minor}" for minor in ("5", "9", "12", "13", "14t", "15")), "debian")
    for number, python in enumerate(filter(None, map(interpreters.find, names))):
        home = directory / f"{number}-{python}"
        home.mkdir(parents=True)
        (home / "python").symlink_to(python.executable)
        for name in ("objects_program.py", "objects_tasks.py"):
            shutil.copy(SPECIMEN.with_name(name), home)
        if python.version[0] > 2:
            source = SPECIMEN.with_name("objects_extension.c")
            headers = (f"-I{path}" for path in python.include_dirs)
            run("gcc", "-shared", "-fPIC", *headers, "-o", home / "planted.so", source)
        for reading in range(READINGS):
            (seeds / f"{python}-{reading}").write_bytes(bytes([number, reading]))


def main() -> None:
    root = Path(sys.argv[1])
    for target in (
        "elf",
        "dwarf",
        "cfi",
        "lines",
        "capture",
        "python_walk",
        "method_tables",
        "gdb_jit",
        "zip",
        "objects",
    ):
        (root / target).mkdir(parents=True)
    elf_files(root / "elf", root / "cfi")
    dwarf_files(root / "dwarf")
    extensions(root / "method_tables")
    jit_lists(root / "gdb_jit", root / "elf")
    archives(root / "zip")
    line_tables(root / "lines")
    captures(root / "capture")
    snapshots(root / "python_walk", sys.argv[2])
    subjects(root / "subjects", root / "objects")


if __name__ == "__main__":
    main()
