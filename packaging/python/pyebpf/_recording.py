"""The `with` block."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Literal

from pyebpf._process import Error, Recorder, find_binary

Mode = Literal["cpu", "off-cpu", "wall", "gil-wait"]


class Recording:
    """What `record` returns. After the block, the profile is in `path`, and `summary` has pyebpf's own."""

    def __init__(self, path: Path, options: Sequence[str]) -> None:
        self.path = path
        self.summary = ""
        self._options = options
        self._recorder: Recorder | None = None
        self._pid = 0

    def __enter__(self) -> Recording:
        if self._recorder:
            raise Error(f"{self.path} is being recorded already; call record() again for another block")
        self._pid = os.getpid()
        binary = str(find_binary())
        command = [
            binary,
            "record",
            "--controlled",
            f"--pid={self._pid}",
            f"--output={self.path}",
            *self._options,
        ]
        refusal = self._start(command)
        if refusal and "with sudo" in refusal and os.geteuid():
            refusal = self._start(["sudo", "-n", *command])
            if refusal and not refusal.startswith("pyebpf"):
                refusal = (
                    f"sampling needs root, and 'sudo -n' failed ({refusal}). Run 'sudo -v' in the terminal "
                    "that started this program and try again, start it with "
                    f"'sudo {shlex.quote(sys.executable)} ...', or record it from outside: "
                    f"sudo {shlex.quote(binary)} record -p {self._pid}"
                )
        if refusal:
            raise Error(refusal)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        recorder, self._recorder = self._recorder, None
        assert recorder
        # A forked child leaves the block too, and the recording is not its to end.
        if os.getpid() != self._pid:
            recorder.abandon()
            return
        succeeded, self.summary = recorder.finish()
        if not succeeded and error is None:
            raise Error(self.summary or "the recorder was killed; look in dmesg")
        for line in self.summary.splitlines():
            if not succeeded or "warning:" in line or "is empty:" in line:
                print(f"pyebpf: {line.strip().replace('pyebpf: ', '', 1)}", file=sys.stderr)

    def _start(self, command: Sequence[str]) -> str | None:
        """Returns why it could not."""
        recorder = Recorder(command)
        if recorder.is_running:
            self._recorder = recorder
            return None
        succeeded, messages = recorder.finish()
        if succeeded:
            return f"with the options '{shlex.join(self._options)}', pyebpf prints a text and records nothing"
        return messages or "the recorder ended without a word; look in dmesg"


def record(
    output: str | os.PathLike[str] = "pyebpf.data",
    *,
    mode: Mode = "cpu",
    frequency: int | None = None,
    format: str | None = None,
    children: bool = True,
    options: Sequence[str] = (),
) -> Recording:
    """Profiles a `with` block: every thread of this process, and with `children` its descendants.

    The ending of `output` selects the format, as for `pyebpf record -o`, and `options` are further words for
    that command. Entering returns once sampling runs, and leaving once the file is written, also after an
    exception. Without privileges it tries `sudo -n`, and raises `Error` if that fails.
    """
    if isinstance(options, str):
        raise TypeError(f"options is a list of words, such as {shlex.split(options)}")
    named = {"mode": mode, "frequency": frequency, "format": format}
    words = [f"--{name}={value}" for name, value in named.items() if value is not None]
    words += [] if children else ["--no-children"]
    return Recording(Path(output).expanduser().absolute(), [*words, *options])
