"""Runs an agent, and plants and reads its history."""

import contextlib
import json
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support import interpreters
from support.capture import Capture
from support.load import free_port
from support.product import PYEBPF, run, started, until


def plant(directory: Path, capture: Capture, started: int, *unsent: str) -> Path:
    directory.mkdir(exist_ok=True)
    stem = time.strftime("pyebpf-%Y%m%dT%H%M%S.000Z", time.gmtime(started // 10**9))
    for protocol in unsent:
        (directory / f"{stem}.unsent-{protocol}").touch()
    return capture.write(directory / f"{stem}.data")


@contextlib.contextmanager
def collecting() -> Iterator[subprocess.Popen]:
    """Runs the OpenTelemetry Collector's receiver, which prints a line for each profile."""
    program = interpreters.CACHE / "collector/receiver"
    if not program.exists():
        interpreters.missing("the Collector's receiver is not built: run tests/env/provision collector")
    address = f"127.0.0.1:{free_port()}"
    with started(program, address) as process:
        process.url = f"http://{address}"
        yield process


def report(path: Path, *args: object) -> dict:
    return json.loads(run("report", path, "--json", *args).stdout)


@dataclass
class Agent:
    directory: Path
    log: Path
    metrics: Path

    @contextlib.contextmanager
    def running(self, *args: object, stop=signal.SIGTERM, prefix=(), **options) -> Iterator[subprocess.Popen]:
        self.metrics.unlink(missing_ok=True)
        words = (*prefix, PYEBPF, "agent", "--dir", self.directory, "--metrics", self.metrics, *args)
        with (
            self.log.open("a") as log,
            subprocess.Popen([str(word) for word in words], stderr=log, **options) as process,
        ):
            try:
                until(lambda: self.metrics.exists() or process.poll() is not None, "the agent to start")
                assert process.poll() is None, self.log.read_text()
                yield process
                process.send_signal(stop)
                assert process.wait(30) == (-stop if stop == signal.SIGKILL else 0), self.log.read_text()
            finally:
                process.kill()

    def captures(self) -> list[Path]:
        return sorted(self.directory.glob("pyebpf-*Z.data"))

    def unsent(self) -> list[Path]:
        return sorted(self.directory.glob("*.unsent-*"))

    def metric(self, name: str, **labels: str) -> int:
        pairs = ",".join(f'{key}="{value}"' for key, value in labels.items())
        lines = (line.split(" ") for line in self.metrics.read_text().splitlines() if line[0] != "#")
        return int(dict(lines)[f"pyebpf_{name}{{{pairs}}}" if pairs else f"pyebpf_{name}"])

    def await_captures(self, more: int) -> None:
        wanted = self.metric("captures_total") + more
        until(lambda: self.metric("captures_total") >= wanted, f"{more} more captures")
