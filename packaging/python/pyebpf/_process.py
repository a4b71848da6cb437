"""Finds the binary, and runs `pyebpf record --controlled` beside this process."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# The shell ends at once, so the recorder is no descendant of ours: it is not profiled with our children, and
# os.wait() does not wait for it. Its exit status therefore comes as its last line.
_DETACH = 'exec 3<&0; { "$@" <&3 3<&-; echo "$?"; } &'


class Error(RuntimeError):
    """Recording failed. The message gives the cause and the remedy."""


def find_binary() -> Path:
    """The `pyebpf` command that was installed with this package."""
    from importlib import metadata  # Slow to import.

    site = Path(__file__).parent.parent
    packages = metadata.distributions(name="pyebpf", path=[str(site)])
    listed = [site / file for package in packages for file in package.files or () if file.name == "pyebpf"]
    # `pip install --target` moves it after listing it.
    for path in (site / "bin/pyebpf", *listed):
        if path.is_file():
            return path.resolve()
    raise Error(f"the pyebpf command that belongs to {site / 'pyebpf'} is missing; install the wheel again")


class Recorder:
    """Sampling runs once this is made, unless `is_running` is false. Either way, call `finish`."""

    def __init__(self, command: Sequence[str]) -> None:
        # Ctrl-C and a notebook's interrupt go to a process group, and are for the caller alone. A new session
        # would lose the terminal, by which sudo remembers a password.
        apart: dict[str, Any] = (
            {"process_group": 0} if sys.version_info >= (3, 11) else {"preexec_fn": os.setpgrp}
        )
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        shell = subprocess.Popen(
            ["/bin/sh", "-c", _DETACH, "sh", *command],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._messages,
            **apart,
        )
        assert shell.stdin and shell.stdout
        self._control, self._answers = shell.stdin, shell.stdout
        try:
            shell.wait()
            self.is_running = self._answers.readline() == b"ready\n"
        except BaseException:
            self.abandon()
            raise

    def finish(self) -> tuple[bool, str]:
        """Waits for the output to be written. Returns whether it was, and the recorder's messages."""
        try:
            # Closing is not enough: a forked child may have the pipe too.
            with contextlib.suppress(BrokenPipeError):
                self._control.write(b"\n")
            succeeded = self._answers.read().splitlines()[-1:] == [b"0"]
            self._messages.seek(0)
            return succeeded, self._messages.read().decode(errors="replace").strip()
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Lets go. The recorder stops, and writes its output, once no process holds it."""
        for file in (self._control, self._answers, self._messages):
            file.close()
