"""The agent, sending to both backends on loopback: its share of a core, or its memory under churn."""

import argparse
import contextlib
import http.server
import os
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from meter import (
    FLOOR,
    PYEBPF,
    QUIET,
    WORKLOADS,
    await_file,
    bpf_ns,
    cpu_ns,
    descriptors,
    enter_own_pid_namespace,
    memory_mb,
    report,
    require,
    running,
    started,
    table,
)

SHORT_LIVED = """import os
name = f"f_{os.getpid()}"
exec(compile(f"def {name}(): sum(range(1500000))\\n{name}()", f"<{name}>", "exec"))"""
STARTS_A_SECOND = 10


class Sink(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests += 1
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def agent(interval):
    with tempfile.TemporaryDirectory() as name, http.server.HTTPServer(("127.0.0.1", 0), Sink) as sink:
        sink.requests = 0
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{sink.server_port}"
        command = (PYEBPF, "agent", "--dir", name, "--interval", interval, "--pyroscope", url, "--otlp", url)
        with running(*command, stderr=None, env={**os.environ, "no_proxy": "*"}) as process:
            await_file(Path(name, "pyebpf.prom"), process)
            yield process.pid, Path(name), sink
        sink.shutdown()


def senders(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def spent_ns(pid):
    """By the agent's threads, its BPF programs, and the senders with their encoders and curl."""
    sending = 0
    for sender in senders(pid):
        ticks = Path(f"/proc/{sender}/stat").read_text().rpartition(")")[2].split()[13:15]
        sending += cpu_ns(sender) + sum(map(int, ticks)) * 10**9 // os.sysconf("SC_CLK_TCK")
    return [cpu_ns(pid), bpf_ns(pid), sending]


def cpu(seconds):
    """The window is one interval long, so it holds one rotation and one send to each backend."""
    assert FLOOR.exists(), "run 'make build/tests/bench/floor' first: it has the kernel time BPF programs"
    with contextlib.ExitStack() as stack:
        stack.enter_context(running(FLOOR))
        for core in sorted(os.sched_getaffinity(0))[:2]:
            stack.enter_context(
                started(
                    "taskset", "-c", core, require("debian").executable, WORKLOADS / "busy.py", "burn", 10**6
                )
            )
        pid, directory, sink = stack.enter_context(agent(seconds))
        time.sleep(min(5, seconds / 2))
        before = spent_ns(pid)
        time.sleep(seconds)
        shares = [(now - then) / seconds / 10**7 for now, then in zip(spent_ns(pid), before, strict=True)]
        samples = report(min(directory.glob("*.data")))["samples"]
        assert sink.requests == 2 and shares[1], "the window missed the sends or the BPF time"
    header = ["Samples", "Agent, % of a core", "BPF", "Senders and curl (in clock ticks)", "Sum"]
    table(header, [[samples, *(f"{share:.3f}" for share in (*shares, sum(shares)))]])


def memory(minutes):
    python = require("debian").executable
    ticks = round(minutes * 60 * STARTS_A_SECOND)
    rows, children = [], []
    with agent(min(60, minutes * 6)) as (pid, _, sink):
        began = time.monotonic()
        for tick in range(1, ticks + 1):
            time.sleep(max(began + tick / STARTS_A_SECOND - time.monotonic(), 0))
            children = [child for child in children if child.poll() is None]
            children.append(subprocess.Popen([python, "-S", "-c", SHORT_LIVED], **QUIET))
            if tick % max(ticks // 10, 1) == 0:
                others = senders(pid)
                held = sum(len(descriptors(one)) for one in (pid, *others))
                sending = sum(memory_mb(sender)[0] for sender in others)
                rows.append(
                    [(time.monotonic() - began) / 60, tick, sink.requests, *memory_mb(pid), sending, held]
                )
    table(
        ["Minutes", "Processes", "Requests", "RSS, MB", "BPF maps, MB", "Senders' RSS, MB", "Descriptors"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("cpu").add_argument("--seconds", type=int, default=60)
    commands.add_parser("memory").add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    enter_own_pid_namespace()
    if args.command == "cpu":
        cpu(args.seconds)
    else:
        memory(args.minutes)
