"""Incidents in tests/wheels/services, the same services in health, and what `why` says of each."""

import contextlib
import json
import os
import signal
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from support import rough
from support.interpreters import CACHE, require_tool
from support.load import free_port, is_listening
from support.product import PYEBPF, ROOT, started, until

SERVICES = ROOT / "tests/wheels/services"
PYTHON = CACHE / "python/wheels/bin/python"
SHOP = "-m gunicorn -b 127.0.0.1:{port} --threads 6 shop_site"
SHOP_PROCESSES = "-m gunicorn -b 127.0.0.1:{port} -w 2 --preload shop_site"
ORDERS = "-m uvicorn --no-access-log --port {port} orders_api:app"
MAIL = "-m celery -A mail_jobs worker -c 2 --without-mingle"


@dataclass(frozen=True)
class Scene:
    """`load` is what traffic.py takes after the port, or what mail_jobs.py takes."""

    kind: str | None
    command: str
    load: str = ""
    setting: str = ""
    quota: int = 0
    megabytes: int = 0
    rivals: int = 0
    is_stopped: bool = False


INCIDENTS = {
    "cpu_quota": Scene("cpu_quota", SHOP, "4 0 /item /basket", quota=30),
    "busy_host": Scene("busy_host", SHOP_PROCESSES, "2 0.005 /item /basket", rivals=6),
    "memory_pressure": Scene("memory_pressure", SHOP, "1 0 /lookup", megabytes=130),
    "busy_workers": Scene("busy_workers", SHOP_PROCESSES, "300 0 /item /basket"),
    "full_pool": Scene("full_pool", SHOP, "6 0 /invoice", "POOL=1"),
    "full_threads": Scene("full_threads", ORDERS, "120 0 /label"),
    "lock": Scene("lock", SHOP, "6 0 /checkout /checkout /item"),
    "async_lock": Scene("lock", ORDERS, "12 0 /pay /order"),
    "gil": Scene("gil", SHOP, "3 0.01 /item /basket", "RANKS=1"),
    "deadlock": Scene("deadlock", SHOP, "4 0 /sell /refund"),
    "hang": Scene("hang", MAIL, "deliver 0.1"),
    "stopped": Scene("stopped", ORDERS, "2 0.01 /order", is_stopped=True),
    "slow_peer": Scene("slow_peer", SHOP, "4 0.02 /search /item /basket"),
    "slow_wait": Scene("slow_wait", SHOP, "4 0.02 /thumbnail /item"),
    "query_loop": Scene("query_loop", SHOP_PROCESSES, "2 0.02 /catalogue /item /basket"),
    "job_query_loop": Scene("query_loop", MAIL, "count 0.05"),
    "blocked_loop": Scene("blocked_loop", ORDERS, "8 0.02 /rates /order /order /status"),
    "computing_loop": Scene("blocked_loop", ORDERS, "6 0.1 /statement /order /order /order /order /status"),
    "starved_loop": Scene("starved_loop", "-m training 256 slow"),
    "straggler": Scene("straggler", "-m batch straggler 3"),
    "collector": Scene("collector", ORDERS, "4 0.05 /routes /order /order /order /status", "GRAPH=1"),
    "exceptions": Scene("exceptions", SHOP_PROCESSES, "2 0.02 /prices /item"),
    "pickling": Scene("pickling", "-m batch pickling 2"),
    "imports": Scene("imports", "-m batch imports 1"),
    "slow_requests": Scene("slow_requests", SHOP_PROCESSES, "2 0.005 /offers"),
    "memory_growth": Scene("memory_growth", SHOP, "2 0.01 /track /item"),
    "descriptor_growth": Scene("descriptor_growth", SHOP, "1 0.02 /subscribe /item"),
    "thread_growth": Scene("thread_growth", SHOP, "1 0.05 /watch /item"),
    "killed": Scene("killed", SHOP, "1 0.2 /resize"),
    "out_of_memory": Scene("out_of_memory", SHOP, "1 0.2 /export", megabytes=200),
}
HEALTHY = {
    "django-light": Scene(None, SHOP_PROCESSES, "2 0.05 /item /basket"),
    "django-heavy": Scene(None, SHOP, "8 0 /item /basket"),
    "fastapi-light": Scene(None, ORDERS, "2 0.05 /order /status"),
    "fastapi-heavy": Scene(None, ORDERS, "16 0 /order /status"),
    "celery-light": Scene(None, MAIL, "render 0.2"),
    "celery-heavy": Scene(None, MAIL, "render 0.001"),
    "torch-light": Scene(None, "-m training 512"),
    "torch-heavy": Scene(None, "-m training 2048"),
    "pool-light": Scene(None, "-m batch even 1"),
    "pool-heavy": Scene(None, "-m batch even 3"),
}


def planted_lines(name: str) -> set[tuple[str, int]]:
    return {
        (str(path), number)
        for path in SERVICES.glob("*.py")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if line.endswith(f"# planted: {name}")
    }


def is_solved(name: str, findings: list[dict]) -> bool:
    """The first finding has the planted kind, and its line if it has one, in its text too."""
    if not findings or findings[0]["kind"] != INCIDENTS[name].kind:
        return False
    first, lines = findings[0], planted_lines(name)
    return not lines or ((first["file"], first["line"]) in lines and f".py:{first['line']})" in first["text"])


@contextlib.contextmanager
def _running(directory: Path, env: dict, prefix, command: str):
    words = ("sh", "-c", f"echo; exec {PYTHON} {command} >>log 2>&1")
    with rough.family(*prefix, *words, cwd=directory, env=env) as child:
        yield child


def _write_uncached(path: Path, megabytes: int) -> None:
    with path.open("wb") as file:
        for _ in range(megabytes):
            file.write(b"x" * 2**20)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def staged(scene: Scene, directory: Path, postgres: str, neighbours: int = 0):
    """Gives the service's first process, once it has been under its load for a second."""
    port = free_port()
    env = {
        "PATH": os.defpath,
        "PYTHONPATH": str(SERVICES),
        "PYTHONDONTWRITEBYTECODE": "1",
        "POSTGRES": postgres,
    }
    env |= {"REDIS": f"redis://127.0.0.1:{port}", **dict(word.split("=") for word in scene.setting.split())}
    is_web, is_queue = "{port}" in scene.command, scene.command == MAIL
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        prefix = [
            *(enter(rough.quota(scene.quota)) if scene.quota else ()),
            *(enter(rough.memory_limit(scene.megabytes)) if scene.megabytes else ()),
        ]
        if "/lookup" in scene.load:
            _write_uncached(directory / "index", 2 * scene.megabytes)
            stack.callback((directory / "index").unlink)
        if is_queue:
            enter(
                started(
                    require_tool("redis-server"),
                    "--bind",
                    "127.0.0.1",
                    "--port",
                    port,
                    "--save",
                    "",
                    cwd=directory,
                )
            )
        service = enter(_running(directory, env, prefix, scene.command.format(port=port)))
        until(
            lambda: is_listening(port) or (directory / "ready").exists() or service.poll() is not None,
            "the service",
        )
        assert service.poll() is None, (directory / "log").read_text()
        if is_web:
            urllib.request.urlopen(
                f"http://127.0.0.1:{port}/{'item' if 'shop' in scene.command else 'order'}"
            ).close()
            enter(_running(directory, env, (), f"-m traffic {port} {scene.load}"))
        if is_queue:
            enter(_running(directory, env, (), f"-m mail_jobs {scene.load}"))
            until(lambda: len(rough.descendants(service.pid)) > 2, "Celery")
            time.sleep(1)
        for _ in range(neighbours + scene.rivals):
            enter(rough.family("sh", "-c", "echo; while :; do :; done"))
        time.sleep(1)
        if scene.is_stopped:
            service.send_signal(signal.SIGSTOP)
        service.port = port
        yield service
        assert "AssertionError" not in (directory / "log").read_text()


def ask_why(pid: int, directory: Path, *flags: object) -> list[dict]:
    """The file `now` sets off the faults that end a process."""
    capture = directory / "pyebpf.data"
    capture.unlink(missing_ok=True)
    words = [str(word) for word in (PYEBPF, "why", "-p", pid, "--json", *flags)]
    with subprocess.Popen(
        words, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as why:
        until(lambda: capture.exists() or why.poll() is not None, "sampling to begin")
        time.sleep(1)
        (directory / "now").touch()
        time.sleep(1)
        (directory / "now").unlink()
        out, err = why.communicate(timeout=120)
    assert why.returncode == 0, err
    return json.loads(out)["findings"]
