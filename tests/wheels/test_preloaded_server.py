"""gunicorn with --preload, and a Django view that starts children."""

import json
import os
import socket
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.interpreters import require
from support.product import controlled, folded, functions, report_of, until
from support.rough import descendants, family
from support.sampling import samples_of


def shared_out(pid):
    """The server's anonymous memory, in which a page counts once however many workers share it."""
    rollups = (Path(f"/proc/{each}/smaps_rollup").read_text() for each in descendants(pid))
    return sum(int(rollup.split("Pss_Anon:")[1].split()[0]) for rollup in rollups)


def ask(port, times):
    spent = Counter()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(times):
        spent.update(json.load(opener.open(f"http://127.0.0.1:{port}/")))
    return spent


def warm_up(port):
    """A worker's first requests unshare some of its memory, and a lone client may not reach them all."""
    served = Counter()

    def has_reached_all():
        with ThreadPoolExecutor(4) as clients:
            served.update(sum(clients.map(ask, [port] * 4, [5] * 4), Counter()))
        return sum(key.startswith("worker") and count >= 10 for key, count in served.items()) == 3

    until(has_reached_all, "every worker to serve")


@pytest.mark.parametrize("flags", [(), ("--mode", "wall", "--wakers", "--async", "--classes")], ids=str)
@pytest.mark.parametrize("name", ["debian", "conda-3.14"])
def test_the_report_is_true(name, flags, wheels_python, tmp_path):
    # These are written in Python alone, so any version can import them.
    [site] = wheels_python.parents[1].glob("lib/*/site-packages")
    for package in ("django", "asgiref", "sqlparse", "gunicorn", "packaging"):
        (tmp_path / package).symlink_to(site / package)
    capture = tmp_path / "site.data"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = ("--preload", "-w", 3, "-b", f"fd://{listener.fileno()}", "converter")
        places = f"{tmp_path}:{Path(__file__).parent}"
        with family(
            *("sh", "-c", 'echo; exec "$@"', "sh", require(name).executable, "-B", "-m", "gunicorn", *words),
            pass_fds=[listener.fileno()],
            env={"PATH": os.defpath, "PYTHONPATH": places, "HOME": str(tmp_path)},
        ) as server:
            warm_up(listener.getsockname()[1])
            before = shared_out(server.pid)
            with controlled(capture, [server.pid], ("-F", 499, *flags)):
                own = ask(listener.getsockname()[1], 100)
            assert shared_out(server.pid) == pytest.approx(before, rel=0.01)

    running = folded(capture, "--mode", "cpu").through("render")
    running.expect_exact(lambda stack: "view;render" in ";".join(functions(stack)), marked=0.01)
    assert running.total == samples_of(own["render"], 499)
    assert report_of(capture, "--mode", "cpu", "--focus", "view")["mine"]["functions"][0]["name"].startswith(
        "render"
    )
    if flags:
        workers = folded(capture, "--no-awaiting").where(lambda stack: "gunicorn" in stack[0])
        waited = workers.where(lambda stack: "convert" in functions(stack))
        assert waited.total / 1e6 == pytest.approx(own["convert"], rel=0.1)
