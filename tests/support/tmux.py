"""A terminal with a shell in it, on a tmux server of its own."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from support.interpreters import require_tool
from support.rough import descendants


class Terminal:
    def __init__(self, directory: Path, width: int = 100, height: int = 30) -> None:
        self._command = [require_tool("tmux"), "-u", "-f", "/dev/null", "-S", str(directory / "tmux")]
        shell = "env -u NO_COLOR -u COLUMNS -u LINES PS1='$ ' HISTFILE= bash --norc --noediting"
        self.tmux("new-session", "-d", "-x", str(width), "-y", str(height), "-c", str(directory), shell)
        self.wait_for(r"^\$")

    def tmux(self, *args: str) -> str:
        return subprocess.check_output([*self._command, *args], encoding="utf-8")

    def keys(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def run(self, command: str) -> None:
        self.keys("-l", command)
        self.keys("Enter")

    def screen(self, colours: bool = False) -> str:
        return self.tmux("capture-pane", "-pe" if colours else "-p")

    def wait_for(self, pattern: str, colours: bool = False, present: bool = True) -> str:
        deadline = time.monotonic() + 30
        while bool(re.search(pattern, screen := self.screen(colours), re.MULTILINE)) != present:
            assert time.monotonic() < deadline, f"waited for {pattern!r} to be {present=} in:\n{screen}"
            time.sleep(0.03)
        return screen

    def close(self) -> None:
        # A hang-up's SIGCONT can undo the stop for which LeakSanitizer waits, and it then spins for ever.
        for pid in descendants(int(self.tmux("display-message", "-p", "#{pane_pid}")))[1:]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.tmux("kill-server")
