"""Writes captures from docs/internals/capture-format.md alone, so that tests can plant exact totals."""

import struct
import subprocess
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

Text = str | bytes
STARTED = 1_700_000_000 * 10**9
MS = 10**6

Mode = IntEnum("Mode", "CPU OFF_CPU WALL GIL_WAIT", start=0)
Kind = IntEnum("Kind", "MARKER PYTHON NATIVE KERNEL", start=0)
Role = IntEnum("Role", "OTHER INTERPRETER EMBEDDER LIBC KERNEL", start=0)
State = IntEnum("State", "RUNNING RUNNABLE SLEEPING GIL_WAIT", start=0)
Tag = IntEnum(
    "Tag", "INFO STRING OBJECT FRAME STACK PROCESS THREAD COUNTER CLEAR PROGRESS END STREAM LABEL SOURCE"
)
Unit = IntEnum("Unit", "TIME COUNT BYTES", start=0)
Shape = IntEnum("Shape", "POINTS SPANS GAUGE", start=0)
# How the text of each kind of marker starts, in the order of their numbers.
MARKERS = [
    *("[unknown]", "[truncated]", "[unknown: unwind table", "[unknown: no unwind", "[unknown: stack"),
    *("[unknown: wrong", "[unknown: code", "[unknown: Python frame chain", "[unknown: Python frames unr"),
    *("[unknown: Python frames not", "[unknown: no Python", "[unknown: greenlet", "[unknown: Python name"),
    *("[unknown: not sampled]", "[unknown: holder", "[runnable]", "[sleeping]", "[GIL wait]"),
    *("[GIL held by]", "[gc]", "[greenlet]", "[task ", "[awaited by", "[no Python", "[process ", "[thread "),
    *("[awaiting]", "[unknown: changed", "[unknown: awaiter", "[woken by]", "[pool", "[worker", "[in a"),
]
UNNAMED, INLINED, CUT, NO_LINE, BUILTIN, COMPILED, PASSES_ON = 1, 2, 4, 8, 16, 32, 64


@dataclass(frozen=True)
class Object:
    path: Text
    build_id: str = ""
    role: Role = Role.OTHER


@dataclass(frozen=True)
class Frame:
    kind: Kind
    name: Text
    file: Text = ""
    line: int = 0
    first_line: int = 0
    object: Object | None = None
    address: int = 0
    flags: int = 0
    marker: int = 0
    alias: Text = ""
    source: str = ""


@dataclass(frozen=True)
class Stream:
    name: str
    unit: int
    shape: int
    period: int


@dataclass(frozen=True)
class Process:
    pid: int
    name: Text = "python3"
    script: Text = "app.py"
    python: str = "3.13.1"
    container: Text = ""
    cgroup: Text = ""
    workload: Text = ""
    pod: Text = ""


@dataclass(frozen=True)
class Thread:
    process: Process
    tid: int
    comm: Text = "python3"
    python_name: Text = ""
    task: Text = ""


PYTHON = Object("/usr/bin/python3.13", "aa" * 20, Role.INTERPRETER)
LIBC = Object("/usr/lib/libc.so.6", "bb" * 20, Role.LIBC)
LIBZ = Object("/usr/lib/libz.so.1", "cc" * 20)
KERNEL = Object("[kernel]", "", Role.KERNEL)
MAIN = Thread(Process(100), 100, python_name="MainThread")


def py(name: Text, line: int = 2, file: Text = "/srv/app.py", first_line: int = 1) -> Frame:
    return Frame(Kind.PYTHON, name, file, line, first_line, PYTHON)


def native(name: Text, where: Object = LIBZ, address: int = 0x1000, flags: int = 0) -> Frame:
    return Frame(Kind.NATIVE, name, object=where, address=address, flags=flags)


def kernel(name: Text) -> Frame:
    return Frame(Kind.KERNEL, name, object=KERNEL, address=0xFFFFFFFF81000000)


def marker(name: Text, flags: int = 0, kind: str = "") -> Frame:
    """It is of the kind that usually has its text, or else the text `kind`."""
    numbers = (number for number, start in enumerate(MARKERS) if str(kind or name).startswith(start))
    return Frame(Kind.MARKER, name, flags=flags, marker=next(numbers, 0))


def uleb(*numbers: int) -> bytes:
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def _encode(text: Text) -> bytes:
    return text.encode() if isinstance(text, str) else text


class Capture:
    def __init__(
        self,
        mode: Mode = Mode.CPU,
        period: int = 10 * MS,
        host: Text = "web1",
        started: int = STARTED,
        version: int = 2,
        more_fields: bytes = b"",
    ) -> None:
        """`more_fields` ends every record that a later release may extend."""
        self.period = period
        self.now = started
        self.version = version
        self.chunks: list[bytes] = []
        self._more_fields = more_fields
        self._records = bytearray()
        self._ids: dict[Tag, dict[Hashable, int]] = {}
        self._streams: list[Stream] = []
        self._timer = Stream(
            "cpu-clock", Unit.TIME, Shape.POINTS if mode == Mode.CPU else Shape.SPANS, period
        )
        self._last_us = started // 1000
        self.record(Tag.INFO, uleb(mode, period, started, started - 5 * 10**9) + self._text(host))

    def record(self, tag: int, body: bytes) -> None:
        body += b"" if tag in (Tag.STRING, Tag.SOURCE) else self._more_fields
        self._records += bytes([tag]) + uleb(len(body)) + body

    def add_records(self, records: bytes) -> None:
        self._records += records

    def add(self, frames: Iterable[Frame], count: int = 1, thread: Thread = MAIN, **options) -> "Capture":
        """Samples of a root-first stack, one after another. A span ends at its time; a tick is mid-period."""
        return self.add_stack(self._stack_of(frames), count, thread, **options)

    def add_stack(
        self,
        stack: int,
        count: int = 1,
        thread: Thread = MAIN,
        *,
        weight: int | None = None,
        state: State = State.RUNNING,
        gil: bool = False,
        tick: bool = True,
        stream: Stream | None = None,
        holder: Iterable[Frame] | None = None,
        waker: Iterable[Frame] | None = None,
        pool_caller: Iterable[Frame] | None = None,
        labels: dict[str, str] | None = None,
        waits: int = 0,
        measured: bool = False,
        takes: int | None = None,
        held_by: Iterable[Frame] | None = None,
        request: Iterable[int] = (),
    ) -> "Capture":
        """A sample moves the clock on by its weight, or by `takes` if that is no time.

        `request` is its id, and the fields that follow that.
        """
        measured |= stream is not None and stream.shape == Shape.GAUGE
        tag = 0x80 | state | gil << 2 | measured << 4
        fields = uleb(self._thread(thread), stack, 0)
        if self.version == 1:
            tag |= (weight is not None) << 3
            fields += b"" if weight is None else uleb(weight)
        else:
            is_tick = tick and state == State.RUNNING
            stream = stream or (self._timer if is_tick else Stream("scheduler", Unit.TIME, Shape.SPANS, 0))
            fields += uleb((self.period if weight is None else weight) ^ stream.period, self.stream(stream))
            roles = enumerate((holder, waker, pool_caller, held_by), 1)
            role, related = next((each for each in roles if each[1] is not None), (0, ()))
            fields += uleb(role, self._stack_of(related or ()), self._labels(labels or {}))
            fields += uleb(waits, 0, *request) if request else uleb(waits) if waits else b""
        for _ in range(count):
            self.now += takes if takes is not None else self.period if weight is None else weight
            step = (self.now - (self.period // 2 if weight is None else 0)) // 1000 - self._last_us
            self._last_us += step
            body = uleb(2 * step if step >= 0 else -2 * step - 1) + fields
            if self.version == 1:
                self._records += bytes([tag]) + body
            else:
                self.record(tag, body)
        if len(self._records) > 8 << 20:
            self.flush()
        return self

    def rewind(self) -> "Capture":
        """What is added next begins at the start again."""
        self.now = STARTED
        return self

    def count(self, name: Text, amount: int) -> None:
        self.record(Tag.COUNTER, uleb(amount) + self._text(name))

    def clear(self) -> None:
        self.record(Tag.CLEAR, b"")
        self._ids.clear()

    def flush(self, tag: Tag = Tag.PROGRESS, fields: bytes = b"") -> None:
        self.record(tag, uleb(self.now) + fields)
        command = ["zstd", "-1", "--check", f"--stream-size={len(self._records)}"]
        packed = subprocess.run(command, input=self._records, stdout=subprocess.PIPE, check=True).stdout
        self.chunks.append(struct.pack("<II", len(packed), len(packed) ^ 0xFFFFFFFF) + packed)
        self._records.clear()

    def write(self, path: Path) -> Path:
        self.flush(Tag.END, self._newer(0))
        path.write_bytes(b"PYEBPF\r\n" + struct.pack("<I", self.version) + b"".join(self.chunks))
        return path

    def frame(self, frame: Frame) -> int:
        if known := self._ids.get(Tag.FRAME, {}).get(frame):
            return known
        name, file, where = self._string(frame.name), self._string(frame.file), self._object(frame.object)
        body = uleb(
            frame.kind, frame.flags, name, file, frame.line, frame.first_line, where, frame.address, 0
        )
        newer = frame.marker, self._string(frame.alias), self._string(frame.source)
        return self._intern(Tag.FRAME, frame, body + b"".join(map(self._newer, newer)))

    def stack(self, caller: int, frame: int) -> int:
        next_id = len(self._ids.get(Tag.STACK, ())) + 1
        return self._intern(Tag.STACK, (caller, frame), uleb(next_id - caller, frame))

    def _stack_of(self, frames: Iterable[Frame]) -> int:
        stack = 0
        for frame in frames:
            stack = self.stack(stack, self.frame(frame))
        return stack

    def _newer(self, number: int) -> bytes:
        """A field that format 1 lacks."""
        return uleb(number) if self.version > 1 else b""

    def _text(self, text: Text) -> bytes:
        return self._newer(len(_encode(text))) + _encode(text)

    def stream(self, stream: Stream) -> int:
        if stream not in self._streams:
            self._streams.append(stream)
            self.record(Tag.STREAM, uleb(stream.unit, stream.shape, stream.period) + self._text(stream.name))
        return self._streams.index(stream)

    def _labels(self, labels: dict[str, str]) -> int:
        rest = 0
        for key, value in labels.items():
            rest = self._intern(
                Tag.LABEL, (rest, key, value), uleb(rest, self._string(key), self._string(value))
            )
        return rest

    def _intern(self, tag: Tag, key: Hashable, body: bytes) -> int:
        ids = self._ids.setdefault(tag, {})
        if key not in ids:
            ids[key] = len(ids) + 1
            self.record(tag, body)
        return ids[key]

    def _string(self, text: Text) -> int:
        return self._intern(Tag.STRING, text, _encode(text)) if text else 0

    def _object(self, where: Object | None) -> int:
        if not where:
            return 0
        body = uleb(self._string(where.path), self._string(where.build_id), where.role)
        return self._intern(Tag.OBJECT, where, body)

    def _thread(self, thread: Thread) -> int:
        process = thread.process
        names = (process.name, process.script, process.python, process.cgroup, process.container)
        names += (process.workload, process.pod) if process.workload else ()
        texts = map(self._string, names)
        process_id = self._intern(Tag.PROCESS, process, uleb(process.pid, STARTED, *texts))
        body = uleb(process_id, thread.tid, self._string(thread.comm), self._string(thread.python_name))
        return self._intern(Tag.THREAD, thread, body + self._newer(self._string(thread.task)))
