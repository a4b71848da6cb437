"""Real servers and task queues: with nothing to do they are idle, and one slow call is their top row."""

import contextlib
import http.server
import os
import threading
import time
import urllib.request
from pathlib import Path

import pytest
from support.interpreters import require_tool
from support.load import free_port, is_listening
from support.product import controlled, report_of, run, started, until
from support.rough import descendants, family

HERE = Path(__file__).parent
GUNICORN = "gunicorn -b 127.0.0.1:{port} idle_service:wsgi -w 2 -k"
SERVERS = {
    "uvicorn": "uvicorn --loop uvloop --port {port} idle_service:asgi",
    "sync": f"{GUNICORN} sync",
    "gthread": f"{GUNICORN} gthread --threads 2",
    "gevent": f"{GUNICORN} gevent",
    "granian": "granian --interface asgi --port {port} idle_service:asgi",
    "hypercorn": "hypercorn -b 127.0.0.1:{port} idle_service:asgi",
}
QUEUES = {
    "celery": "celery -A idle_service worker -c 2 --without-mingle",
    "rq": "rq worker -u {redis} -c idle_service",
    "dramatiq": "dramatiq idle_service -p 1 -t 2",
    "dask": "dask scheduler --host 127.0.0.1 --port {port} --no-dashboard --dashboard-address 127.0.0.1:0 &"
    " dask worker 127.0.0.1:{port} --host 127.0.0.1 --no-dashboard --preload idle_service",
    "jupyter": "python -m ipykernel_launcher --ip 127.0.0.1 -f $PWD/kernel.json",
}


def has_calmed_down(pid):
    """No thread has wanted a CPU at several looks in a row."""
    for _ in range(10):
        with contextlib.suppress(OSError):
            stats = [path for each in descendants(pid) for path in Path(f"/proc/{each}/task").glob("*/stat")]
            if any(path.read_text().rpartition(") ")[2][0] in "RD" for path in stats):
                return False
        time.sleep(0.02)
    return True


def quietly(command):
    return "sh", "-c", f"echo; exec >log 2>&1; {command}"


class Sentry(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_error(429)


@pytest.fixture(scope="module")
def backends(tmp_path_factory):
    port = free_port()
    command = quietly(f"exec {require_tool('redis-server')} --bind 127.0.0.1 --port {port} --save ''")
    with (
        started(*command, cwd=tmp_path_factory.mktemp("redis")),
        http.server.HTTPServer(("127.0.0.1", 0), Sentry) as sentry,
    ):
        threading.Thread(target=sentry.serve_forever, daemon=True).start()
        until(lambda: is_listening(port), "Redis")
        yield {"REDIS": f"redis://127.0.0.1:{port}", "SENTRY": f"http://key@127.0.0.1:{sentry.server_port}/1"}
        sentry.shutdown()


@contextlib.contextmanager
def client_of(kind, python, port, options):
    """Gives the function that asks for a call of so many seconds."""
    if kind in SERVERS:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        until(lambda: is_listening(port), kind)
        yield lambda seconds: opener.open(f"http://127.0.0.1:{port}/?{seconds}", timeout=60).close()
        return
    if kind == "jupyter":
        until(lambda: "}" in "".join(path.read_text() for path in options["cwd"].glob("kernel.json")), kind)
    address = {"dask": f"127.0.0.1:{port}", "jupyter": "./kernel.json"}.get(kind, options["env"]["REDIS"])
    with started(python, HERE / "job_client.py", kind, address, **options) as client:
        yield lambda seconds: print(seconds, file=client.stdin, flush=True)


@pytest.mark.parametrize("kind", [*SERVERS, *QUEUES])
def test_only_the_slow_call_counts(kind, wheels_python, backends, tmp_path):
    port, done, capture = free_port(), tmp_path / "done", tmp_path / "x.data"
    path = f"{wheels_python.parent}:{os.defpath}"
    env = {"PATH": path, "PYTHONPATH": str(HERE), "PYTHONDONTWRITEBYTECODE": "1", "HOME": str(tmp_path)}
    options = {"cwd": tmp_path, "env": env | backends | {"KIND": kind}}
    command = (SERVERS | QUEUES)[kind].format(port=port, redis=backends["REDIS"])
    flags = ("--mode", "wall", "--async")
    done.touch()

    def call(seconds):
        before = len(done.read_text())
        ask(seconds)
        until(lambda: len(done.read_text()) > before, "the call to end")

    with (
        family(*quietly(command), **options) as service,
        client_of(kind, wheels_python, port, options) as ask,
    ):
        call(0)
        until(lambda: has_calmed_down(service.pid), "every worker to have started")
        run("record", "-p", service.pid, "-d", 1.5, "-o", capture, *flags)
        idle = report_of(capture)
        with controlled(capture, [service.pid], flags):
            call(1.5)
    threads, tasks = idle["mine"], idle.get("awaiting", {"total": 0, "idle": 0})
    assert threads["total"] < 0.05 * (threads["total"] + threads["idle"]), threads["packages"]
    assert tasks["total"] <= 0.05 * (tasks["total"] + tasks["idle"]), tasks
    screen = run("report", capture).stdout
    assert " planted " in screen.partition("SHARE")[2].splitlines()[1], screen
    text = run("report", capture, "--table", "all").stdout
    assert ("<module Cell In[2]>" in text) == (kind == "jupyter")
