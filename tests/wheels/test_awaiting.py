"""--async on FastAPI, gevent, eventlet and SQLAlchemy."""

import collections
import concurrent.futures
import json
import re
import time
import urllib.request

import pytest
from support.interpreters import require
from support.product import WORKLOADS, folded, functions, only, run, second_half, started

WALL = ("--async", "--mode", "wall")


def request(port, path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}{path}"
    ) as reply:
        return reply.read()


def test_report_names_the_endpoint_and_its_await(wheels_python, tmp_path):
    capture = tmp_path / "api.data"
    with (
        started(wheels_python, WORKLOADS / "shop_api.py") as server,
        concurrent.futures.ThreadPoolExecutor(5) as pool,
    ):
        port = int(server.greeting)
        request(port, "/price")
        recording = pool.submit(run, "record", "-p", server.pid, "-F", 999, "-d", 4, "-o", capture, *WALL)

        def client():
            while not recording.done():
                request(port, "/checkout"), request(port, "/price")

        for done in [recording, *(pool.submit(client) for _ in range(4))]:
            done.result()
    screen = "\n".join(run("report", capture).stdout.splitlines()[:24])
    line = 1 + (WORKLOADS / "shop_api.py").read_text().splitlines().index("    await asyncio.sleep(0.25)")
    assert re.search(rf"AWAITS\n.* fraud_check +\S*shop_api.py:{line} .*\n +from checkout ", screen), screen
    order = ["audit", "checkout", "reserve"]
    # The way to an awaiter is learnt from the first of about fifteen rounds of requests.
    for part, marked in (((), 0.1), (second_half(capture), 0.001)):
        folded(capture, "--no-awaiting", *part).through("reserve").expect_exact(
            lambda stack: only(stack, order) == order, marked=marked, at_least=10_000
        )


@pytest.mark.parametrize(
    ("library", "options"), [("gevent", ()), ("eventlet", ()), ("gevent", ("-X", "dev"))]
)
def test_parked_greenlets(library, options, wheels_python, tmp_path):
    capture = tmp_path / "green.data"
    with started(wheels_python, *options, WORKLOADS / "green_jobs.py", library) as child:
        time.sleep(0.1)
        (process,) = json.loads(run("dump", child.pid, "--async", "--locals", "--json").stdout)["processes"]
        text = run("dump", child.pid, "--async").stdout
        hint = run("dump", child.pid).stderr
        run("record", "-p", child.pid, "-d", 1, "-o", capture, *WALL)

    def jobs(chains):
        return sorted(
            chain for chain in chains if {"export_report", "send_mail"} & {name for name, _ in chain}
        )

    frames = [one["frames"] for one in process["greenlets"]]
    shown = jobs([[frame["name"].split(".")[-1], frame.get("line")] for frame in one] for one in frames)
    assert shown == jobs(json.loads(child.greeting)) and len(shown) == 6
    arguments = {
        frame["locals"][0]["value"] for one in frames for frame in one if frame["name"] == "export_report"
    }
    assert arguments == {f"'report-{n}'" for n in range(5)}
    assert re.search(r"^5 greenlets: parked\n(    .*\n)*    export_report ", text, flags=re.M)
    assert "parked greenlets, which --async shows" in hint

    seconds = collections.Counter()
    for stack, value in folded(capture, "--awaiting").stacks.items():
        assert stack[:2] == ("[awaiting]", "[greenlet]")
        seconds.update(dict.fromkeys(functions(stack), value / 1e6))
    assert seconds["export_report"] == pytest.approx(5 * seconds["send_mail"]) == pytest.approx(5, rel=0.1)
    assert seconds["brief"] > 2


def test_sqlalchemys_greenlet_is_part_of_its_task(wheels_python):
    with started(wheels_python, WORKLOADS / "green_jobs.py", "sqlalchemy") as child:
        (process,) = json.loads(run("dump", child.pid, "--async", "--json").stdout)["processes"]
    (task,) = process["tasks"]
    order = ["sleep", "export_report", "greenlet_spawn", "with_sqlalchemy.<locals>.handler"]
    assert [frame["name"] for frame in task["frames"] if frame["name"] in order] == order
    assert not process["greenlets"]


@pytest.mark.parametrize("options", [(), ("-X", "dev")])
def test_greenlets_of_a_free_threaded_build(options, wheels_python):
    env = {"PYTHONPATH": str(wheels_python.parents[1] / "free-threaded")}
    with started(
        require("conda-3.14t").executable, *options, WORKLOADS / "green_jobs.py", "plain", env=env
    ) as child:
        (process,) = json.loads(run("dump", child.pid, "--async", "--locals", "--json").stdout)["processes"]
    jobs = [one["frames"][-2]["locals"][0]["value"] for one in process["greenlets"]]
    assert sorted(jobs) == sorted(f"'report-{number}'" for number in range(300))
