"""What a server of about 2,000 requests a second loses to --requests.

With `memory`: the recorder's memory over an hour's worth of requests, which a bare server answers in minutes.
"""

import contextlib
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from meter import CACHE, HERE, PYEBPF, await_file, memory_mb, report, require_tool, running, table
from support.load import free_port, is_listening
from support.product import until

ROUNDS = 21
AN_HOURS_REQUESTS = 2000 * 3600
SERVERS = {
    "gunicorn, Flask": "gunicorn -b 127.0.0.1:{port} quick_site:flask_app()",
    "uvicorn, FastAPI": "uvicorn --no-access-log --port {port} --factory quick_site:fastapi_app",
}


def load(port, size, seconds=1):
    url = f"http://127.0.0.1:{port}/?size={size}"
    command = ["taskset", "-c", "0", require_tool("wrk"), "-t1", "-c32", f"-d{seconds}s", url]
    return subprocess.check_output(command, text=True)


def rate(port, size):
    return float(re.search(r"Requests/sec:\s+(\S+)", load(port, size))[1])


@contextlib.contextmanager
def serving(command):
    port = free_port()
    words = (CACHE / "python/wheels/bin/python", "-B", "-m", *command.format(port=port).split())
    with running(*words, cpu=1, stop=signal.SIGTERM, cwd=HERE) as server:
        until(lambda: is_listening(port), "the server")
        rate(port, 0)
        yield server.pid, port


@contextlib.contextmanager
def recorded(pid):
    with tempfile.TemporaryDirectory() as directory:
        capture = Path(directory, "capture")
        with running(PYEBPF, "record", "--requests", "-p", pid, "-o", capture, cpu=0) as recorder:
            await_file(capture, recorder)
            yield recorder, capture


def loss(name):
    with serving(SERVERS[name]) as (pid, port):
        bare, loaded = 1 / rate(port, 0), 1 / rate(port, 2000)
        size = max(round(2000 * (1 / 2000 - bare) / (loaded - bare)), 0)
        rates, sizes = [], []
        for _ in range(ROUNDS):
            before = rate(port, size)
            with recorded(pid) as (_, capture):
                # Tables and symbols are loaded once, as the first samples need them.
                rate(port, size)
                began, written = time.monotonic(), capture.stat().st_size
                during = rate(port, size)
                sizes.append((capture.stat().st_size - written) / (time.monotonic() - began))
            rates.append((statistics.mean((before, rate(port, size))), during))
    ratios = statistics.quantiles((during / none for none, during in rates), n=4)
    usual = round(statistics.median(none for none, _ in rates))
    return [
        name,
        usual,
        " / ".join(f"{ratio:.3f}" for ratio in ratios),
        statistics.median(sizes) * 3600 / 1e6,
    ]


def memory():
    with serving("quick_site {port}") as (pid, port), recorded(pid) as (recorder, capture):
        sent, rows = 0, []
        while sent < AN_HOURS_REQUESTS:
            sent += int(re.search(r"(\d+) requests in", load(port, 0, 20))[1])
            rows.append([sent, memory_mb(recorder.pid)[0], capture.stat().st_size / 1e6])
        recorder.send_signal(signal.SIGINT)
        recorder.wait()
        table(["Requests", "RSS, MB", "Capture, MB"], rows)
        print("counted:", sum(row["count"] for row in report(capture)["requests"]))


if __name__ == "__main__":
    if "memory" in sys.argv:
        memory()
    else:
        table(["Server", "Requests a second", "× none: quartiles", "MB an hour"], [*map(loss, SERVERS)])
