"""--requests on real servers and task queues, against the application's own timers."""

import collections
import json
import subprocess
import time
from pathlib import Path

import pytest
from agent.harness import Agent, collecting
from agent.receiver import Receiver, pyroscope_labels
from support.interpreters import require, require_tool
from support.load import free_port, is_listening, send
from support.product import WORKLOADS, controlled, record, report_of, run, started, until
from support.requests import endpoints, expect_timers, mixed

HERE = Path(__file__).parent
GUNICORN = "gunicorn -b 127.0.0.1:{port} timed_site:app -k"
UVICORN = "uvicorn --no-access-log --port {port} timed_site:app --loop"
SERVERS = {
    "sync": f"{GUNICORN} sync",
    "gthread": f"{GUNICORN} gthread --threads 4",
    "gevent": f"{GUNICORN} gevent",
    "asyncio": f"{UVICORN} asyncio",
    "uvloop": f"{UVICORN} uvloop",
    "hypercorn": "hypercorn -b 127.0.0.1:{port} timed_site:app",
}
QUEUES = {
    "celery": "celery -A timed_site worker -c 2 --without-mingle",
    "rq": "rq.cli worker -u {redis} -c timed_site",
    "dramatiq": "dramatiq timed_site -p 1 -t 2",
}
LOAD = {"/nap": 110, "/spin": 110, "/ping": 100}


def record_load(capture, child, requests, clients, flags=("--requests",), tls=False):
    send(child.port, [*set(requests[:20]), "/report"][::-1], 1, tls)
    send(child.port, ["/report"], 1, tls)
    with controlled(capture, [child.pid], flags):
        bodies = send(child.port, requests, clients, tls)
    return json.loads(send(child.port, ["/report"], 1, tls)[0]), bodies


def expect_all_counted(capture, count):
    assert sum(row["count"] for row in report_of(capture)["requests"]) == pytest.approx(count, rel=0.03)


@pytest.mark.parametrize(
    ("server", "app", "name"),
    [
        ("sync", "django", "conda-3.12"),
        ("gthread", "django", "conda-3.15"),
        ("gthread", "flask", "conda-3.10"),
        ("gevent", "django", None),
        ("gevent", "flask", None),
        ("asyncio", "fastapi", None),
        ("uvloop", "fastapi", None),
    ],
)
def test_counts_and_latencies(server, app, name, launch, capture):
    names = ("doze", "whirl") if app == "fastapi" else ("nap", "spin")
    with launch(SERVERS[server], name, APP=app) as child:
        for clients in (1, 32):
            own, _ = record_load(capture, child, mixed(LOAD), clients)
            rows = endpoints(capture)
            expect_timers(rows[names[0]], own[names[0]], own["/nap"])
            expect_timers(rows[names[1]], own["spin"], own["/spin"])
            expect_all_counted(capture, sum(LOAD.values()))


def test_a_request_that_runs_in_several_tasks_and_a_thread(launch, capture):
    with launch(SERVERS["asyncio"], APP="fastapi", MIDDLEWARE="yes") as child:
        requests = mixed({"/nap": 60, "/in_thread": 60})
        # The ways from a task or a thread to its awaiter are learnt from the first requests.
        with controlled(capture, [child.pid], ["--requests"]):
            send(child.port, 2 * requests, 3)
            send(child.port, ["/report"])
            time.sleep(0.05)
            began = time.time_ns()
            send(child.port, requests, 3)
        own = json.loads(send(child.port, ["/report"])[0])
    rows = endpoints(capture, "--time", f"{(began - report_of(capture)['start_ns']) / 1e9:.3f},")
    expect_timers(rows["doze"], own["/nap"])
    expect_timers(rows["nap"], own["/in_thread"])
    expect_all_counted(capture, 361)
    assert rows["nap"]["waits"][0]["wait"] == "sleep"


def test_hypercorn(launch, capture):
    with launch(SERVERS["hypercorn"], APP="fastapi") as child:
        own, _ = record_load(capture, child, ["/nap"] * 60, 2)
    expect_timers(endpoints(capture)["doze"], own["doze"], own["/nap"])


@pytest.mark.parametrize(("server", "app"), [("sync", "flask"), ("uvloop", "fastapi")])
def test_a_handshake_is_no_request(server, app, launch, capture, tmp_path):
    make_key = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    subprocess.run(
        [require_tool("openssl"), *make_key.split()], cwd=tmp_path, check=True, capture_output=True
    )
    prefix = "ssl-" if server == "uvloop" else ""
    with launch(f"{SERVERS[server]} --{prefix}keyfile key.pem --{prefix}certfile cert.pem", APP=app) as child:
        own, _ = record_load(capture, child, ["/nap"] * 50, 2, tls=True)
    name = "nap" if app == "flask" else "doze"
    expect_timers(endpoints(capture)[name], own[name], own["/nap"])
    expect_all_counted(capture, 50)


@pytest.mark.parametrize(
    ("server", "app", "path", "name", "round_trips"),
    [
        ("sync", "django", "/books", "Books", 10),
        ("gevent", "django", "/heir", "Heir", 0),
        ("asyncio", "fastapi", "/depends", "dependent", 6),
    ],
)
def test_a_handler_that_no_frame_names(server, app, path, name, round_trips, launch, capture):
    with (
        started(require("debian").executable, WORKLOADS / "serving.py", "serve", "database") as database,
        launch(SERVERS[server], APP=app, DATABASE_PORT=database.greeting.strip()) as child,
    ):
        record_load(capture, child, [path] * 80, 1)
    rows = endpoints(capture)
    assert {found for found in rows if found[0] != "["} == {name}
    assert rows[name]["count"] == pytest.approx(80, rel=0.1)
    assert sum(wait["round_trips"] for wait in rows[name]["waits"]) == round_trips


def test_diff_names_the_view_that_has_lost_its_select_related(launch, postgres, tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    for capture, joined in ((before, "yes"), (after, "")):
        with launch("gunicorn -b 127.0.0.1:{port} pooled_site", PGHOST=postgres, JOINED=joined) as child:
            send(child.port, ["/orders", "/health"])
            with controlled(capture, [child.pid], ["--requests"]):
                send(child.port, mixed({"/orders": 60, "/health": 30}))
    headline = run("diff", before, after).stdout.splitlines()[0]
    assert "OrderList" in headline and "from 1 to 41 round trips" in headline


@pytest.mark.parametrize(
    ("server", "app", "tracer"),
    [
        ("gthread", "flask", "otel"),
        ("gevent", "flask", "ddtrace"),
        ("uvloop", "fastapi", "otel"),
        ("asyncio", "fastapi", "ddtrace"),
    ],
)
def test_values_and_trace_ids_are_each_requests_own(server, app, tracer, launch, capture):
    flags = ("--split-by", "visit:number", "--split-by", "context:tenant", "--trace-ids")
    # The tracer's agent is a port of this machine on which nothing listens.
    quiet = {
        "DD_TRACE_AGENT_URL": f"http://127.0.0.1:{free_port()}",
        "DD_INSTRUMENTATION_TELEMETRY_ENABLED": "0",
    }
    with launch(SERVERS[server], APP=app, TRACER=tracer, **quiet) as child:
        _, bodies = record_load(capture, child, [f"/visit/{number}" for number in range(100)], 2, flags)
    traces = dict(body.decode().split() for body in bodies)
    report = report_of(capture)
    whole = 0
    for request in report["slowest_requests"]:
        if number := request["labels"].get("number"):
            found = request["trace_id"], request["labels"].get("tenant")
            assert found[0] in (None, traces[number]) and found[1] in (None, f"t{number[-1]}")
            whole += all(found)
    assert whole >= 50
    assert max(report["requests_by"]["tenant"], key=lambda row: row["p50_ns"] or 0)["name"] == "t7"


def test_the_agents_backends_get_labels_and_links(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    agent = Agent(tmp_path / "history", tmp_path / "agent.log", tmp_path / "agent.prom")
    with (
        launch(SERVERS["gthread"], APP="flask", TRACER="otel") as child,
        collecting() as collector,
        Receiver("pyroscope") as pyroscope,
    ):
        send(child.port, ["/visit/0"])
        backends = ("--otlp", collector.url, pyroscope.listen().option)
        with agent.running("-p", child.pid, "-F99", "--trace-ids", "--split-by=visit:number", *backends):
            bodies = send(child.port, [f"/visit/{number}" for number in range(100)], 2)
        profiles = map(json.loads, collector.communicate()[0].splitlines())
    numbers = {trace: number for number, trace in (body.decode().split() for body in bodies)}
    links = {trace: found for profile in profiles for trace, found in profile["links"].items()}
    assert len(links) >= 50
    for trace, found in links.items():
        assert (found["endpoint"], found["number"]) == ("visit", numbers[trace])
    assert {("endpoint", "visit"), ("number", "77")} <= pyroscope_labels(pyroscope.requests)


def test_perfetto_has_a_slice_for_each_request(wheels_python, tmp_path):
    capture, trace = HERE.parent / "fixtures/format-2-requests/requests.data", tmp_path / "x.pftrace"
    run("export", capture, "--endpoint", "tenant=acme", "-o", trace)
    lines = subprocess.check_output([wheels_python, HERE / "read_trace.py", trace], text=True).splitlines()
    slow = report_of(capture, "--endpoint", "tenant=acme")["slowest_requests"]
    assert f"[requests];checkout {sum(request['duration_ns'] for request in slow)}" in lines


@pytest.mark.parametrize("kind", QUEUES)
def test_jobs(kind, launch, wheels_python, capture, tmp_path):
    port, times = free_port(), tmp_path / "times"
    redis = f"redis://127.0.0.1:{port}"
    count = 30 if kind == "rq" else 110

    def run_jobs(names):
        times.write_text("")
        script = f"import timed_site\nfor name in {names}: timed_site.senders[name]()"
        subprocess.run([wheels_python, "-c", script], cwd=tmp_path, env=child.env, check=True)
        until(lambda: times.read_text().count("\n") == len(names), "the jobs to end")

    with started(
        require_tool("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=tmp_path
    ):
        until(lambda: is_listening(port), "Redis")
        with launch(QUEUES[kind].format(redis=redis), APP=kind, REDIS=redis) as child:
            run_jobs(["nap"] * 4)
            with controlled(capture, [child.pid], ["--requests"]):
                run_jobs(mixed({"nap": count, "spin": count}))
    own, rows = collections.defaultdict(list), endpoints(capture)
    for name, seconds in map(str.split, times.read_text().splitlines()):
        own[name].append(float(seconds))
    for name in ("nap", "spin"):
        expect_timers(rows[f"{name}_job"], own[name])


def test_the_tests_of_pytest(capture, tmp_path):
    # The first shows the recorder which function runs the tests.
    lines = [f"def test_{tenths}():\n    time.sleep({tenths / 10})\n" for tenths in (4, 1, 2, 3)]
    (tmp_path / "test_it.py").write_text("import time\n" + "".join(lines))
    record(capture, require("debian").executable, "-m", "pytest", hz=99, flags=["--requests"], cwd=tmp_path)
    rows = endpoints(capture)
    for tenths in (1, 2, 3):
        assert rows[f"test_{tenths}"]["count"] == 1 and rows[f"test_{tenths}"]["p50_ns"] >= 0.95e8 * tenths
