"""--requests and --request on the standard library's servers, against the handlers' own timers."""

import contextlib
import json
import os
import socket
import time

import pytest
from support.interpreters import require
from support.load import send
from support.product import PYEBPF, WORKLOADS, controlled, folded, report_of, run, started
from support.requests import endpoints, expect_timers, first_cause, mixed
from support.rough import under
from support.tmux import Terminal

SERVING = WORKLOADS / "serving.py"
ROUGH = ("deep", "forked", "reserved", "churn")


@pytest.fixture(scope="module")
def database():
    with started(require("debian").executable, SERVING, "serve", "database") as child:
        yield child.greeting.strip()


@contextlib.contextmanager
def server(kind, database="", name="debian", conditions=()):
    env = os.environ | {"DATABASE_PORT": database}
    with under(conditions, require(name), SERVING, "serve", kind, env=env) as child:
        child.port = int(child.greeting)
        yield child


def record_load(capture, child, requests, clients=1):
    with controlled(capture, [child.pid], ["--requests"]):
        send(child.port, requests, clients)
    return json.loads(send(child.port, ["TIMES /"])[0])


def by_method(capture, *flags):
    return {name.rpartition("do_")[2]: row for name, row in endpoints(capture, *flags).items()}


@pytest.mark.parametrize(
    ("name", "kind", "clients", "conditions"),
    [
        ("debian", "threads", 1, ()),
        ("pyenv-3.9", "serial", 32, ()),
        ("conda-3.13", "serial", 1, ROUGH),
        ("conda-3.14t", "threads", 2, ()),
        ("conda-3.15", "threads", 1, ()),
    ],
    ids=str,
)
def test_counts_and_latencies(name, kind, clients, conditions, capture):
    with server(kind, "", name, conditions) as child:
        own = record_load(capture, child, mixed({"NAP /": 110, "SPIN /": 110, "PING /": 200}), clients)
    rows = by_method(capture)
    expect_timers(rows["NAP"], own["nap"])
    expect_timers(rows["SPIN"], own["spin"])
    assert sum(row["count"] for row in rows.values()) == 420
    assert rows["NAP"]["waits"][0]["wait"] == "sleep" and rows["SPIN"]["cpu_ns"] > 4e6
    assert by_method(capture, "--time", "0,0.5")["NAP"]["p99_ns"] is None


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "cause"),
    [("cpu", ("recompute", None)), ("query", ("query", "socket")), ("lock", ("wait_for_lock", "lock"))],
)
def test_one_slow_request_in_a_hundred(kind, cause, database, capture):
    with server("threads", database) as child:
        own = record_load(capture, child, [f"RARE /{kind}"] * 200)
    # By its own timer, recompute() may have waited for a CPU about as long as it had one.
    was_starved = max(own.get("recompute", [0])) > 1.5 * 0.15
    assert first_cause(by_method(capture)["RARE"]) in (cause, *[("recompute", "cpu")] * was_starved)
    assert f" {cause[0]} " in "\n".join(
        run("report", capture, "--table", "requests").stdout.splitlines()[:24]
    )
    slow = report_of(capture, "--slower-than", "140ms")
    assert slow["requests"][0]["count"] >= 2 and slow["mine"]["functions"][0]["name"] == cause[0]


def test_filters_leave_one_endpoint_in_every_view(capture):
    with server("threads") as child:
        record_load(capture, child, mixed({"NAP /": 20, "SPIN /": 20}))
    assert list(by_method(capture, "--endpoint", "*NAP")) == ["NAP"]
    naps = folded(capture, "--endpoint", "*NAP")
    assert naps.through("Handler.do_NAP").total >= 200_000 and not naps.through("burn").total


@pytest.mark.full
def test_round_trips_and_their_diff(database, tmp_path):
    before, after, busier = (tmp_path / name for name in ("before", "after", "busier"))
    with server("threads", database) as child:
        record_load(before, child, mixed({"LIST /1": 30, "NAP /": 25}))
        record_load(after, child, mixed({"LIST /21": 30, "NAP /": 25}))
        record_load(busier, child, mixed({"LIST /1": 60, "NAP /": 50}), 2)
    trips = {wait["peer"]: wait["round_trips"] for wait in by_method(after)["LIST"]["waits"]}
    assert trips[f"127.0.0.1:{database}"] == 21
    headline = run("diff", before, after).stdout.splitlines()[0]
    assert "do_LIST" in headline and f"from 1 to 21 round trips, mostly to 127.0.0.1:{database}" in headline
    more = json.loads(run("diff", before, busier, "--json").stdout)
    assert more["scale"] == pytest.approx(0.5, rel=0.1)
    assert {row["after"]["round_trips"] - row["before"]["round_trips"] for row in more["requests"]} == {0}


@pytest.mark.full
def test_a_full_backlog_is_told_from_a_healthy_server(capture):
    with server("serial") as child:
        own = record_load(capture, child, ["NAP /"] * 75, 16)
        full, text = report_of(capture)["queues"], run("report", capture, "--table", "requests").stdout
        record_load(capture, child, ["NAP /"] * 25)
    assert (full["mostly"], full["workers"]) == ("backlog", 1) and 12 <= full["backlog"] <= 15
    # Nearly all the other clients come first.
    assert full["p50_ns"] / 1e9 >= 10 * min(own["nap"])
    assert "in the listening socket's backlog" in text and "of 1 worker" in text
    assert report_of(capture)["queues"]["backlog"] == 0


@pytest.mark.full
def test_a_request_that_never_ends(capture):
    with (
        server("threads") as child,
        socket.create_connection(("127.0.0.1", child.port)) as client,
        controlled(capture, [child.pid], ["--requests"]),
    ):
        client.sendall(b"HANG / HTTP/1.1\r\n\r\n")
        time.sleep(2.5)
    row = by_method(capture, "--slower-than", "2s")["HANG"]
    assert (row["count"], row["unfinished"], row["p50_ns"]) == (0, 1, None)
    assert folded(capture, "--slower-than", "2s").through("Handler.do_HANG").total >= 2_000_000


@pytest.mark.full
def test_top_lists_the_endpoints(tmp_path):
    with server("threads") as child, contextlib.closing(Terminal(tmp_path)) as terminal:
        terminal.run(f"{PYEBPF} top -p {child.pid} --requests")
        terminal.wait_for("in wall mode")
        send(child.port, ["NAP /"] * 50)
        terminal.wait_for(r"^ +50 +1\d\.\d ms .*do_NAP")


def play(capture, name, how, function, count, *flags, conditions=()):
    with (
        under(conditions, require(name), SERVING, "work", how, function, count) as child,
        controlled(capture, [child.pid], ("--request", function, *flags)),
    ):
        print(file=child.stdin, flush=True)
        return json.loads(child.stdout.readline())[function]


@pytest.mark.parametrize(
    ("name", "conditions"),
    [
        ("debian", ()),
        ("pyenv-3.8", ()),
        ("conda-3.10", ()),
        ("conda-3.12", ROUGH),
        ("conda-3.14t", ()),
        ("conda-3.15", ()),
    ],
    ids=str,
)
def test_calls_with_nothing_between_them(name, conditions, capture):
    own = play(capture, name, "in_loop", "crunch", 150, conditions=conditions)
    expect_timers(endpoints(capture)["crunch"], own)
    assert report_of(capture)["requests_by"] == {}


@pytest.mark.parametrize(
    ("name", "how", "function", "path"),
    [
        ("debian", "in_threads", "ship", "ship:order.owner['tenant']"),
        ("debian", "in_tasks", "deliver", "context:tenant"),
        ("pyenv-3.8", "in_threads", "ship", "context:tenant"),
        ("pyenv-3.9", "in_tasks", "deliver", "serving.py:deliver:order.owner[tenant]"),
        ("conda-3.13", "in_tasks", "deliver", "deliver:order.owner[tenant]"),
        ("conda-3.14t", "in_tasks", "deliver", "context:tenant"),
        ("conda-3.15", "in_threads", "ship", "context:tenant"),
    ],
)
def test_the_slow_tenant_is_named(name, how, function, path, capture):
    own = play(
        capture, name, how, function, 300, "--split-by", path, "--split-by", f"{function}:order.number"
    )
    expect_timers(endpoints(capture)[function], own)
    report = report_of(capture)
    tenants = [row for row in report["requests_by"]["tenant"] if row["name"]]
    assert max(tenants, key=lambda row: row["p50_ns"])["name"] == "t7" and len(tenants) == 10
    known = [request["labels"] for request in report["slowest_requests"] if len(request["labels"]) == 3]
    assert len(known) >= 25 and all(labels["tenant"] == f"t{labels['number'][-1]}" for labels in known)
    assert max(row["count"] for row in report["requests_by"]["number"] if row["name"]) == 1
    assert run("report", capture).stdout.partition("by tenant")[2].splitlines()[2].split().count("t7") == 1


def test_a_context_variable_that_the_last_request_left_is_not_taken(capture):
    splits = ("--split-by", "context:tenant", "--split-by", "sign_in:order.number")
    play(capture, "debian", "in_loop", "sign_in", 30, *splits)
    known = [row["labels"] for row in report_of(capture)["slowest_requests"] if len(row["labels"]) == 3]
    assert len(known) >= 10 and all(labels["tenant"] == f"t{labels['number'][-1]}" for labels in known)


def test_values_stay_short_text_and_are_read_only_if_asked_for(capture):
    play(capture, "debian", "in_loop", "ship", 20, "--split-by", "ship:order.owner[tags][1]")
    (value,) = (row["name"] for row in report_of(capture)["requests_by"]["tags"] if row["name"])
    assert value == "<b>\\x1b" + "x" * 76 + "..."


@pytest.mark.full
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--request", "shipp"), "no function 'shipp' was seen"),
        (("--request", "ship", "--split-by", "shop:order"), "none was seen in that function"),
        (("--request", "ship", "--split-by", "ship:ordre"), "no such variable"),
        (("--request", "ship", "--split-by", "ship:order.tenant"), "Order has no attribute 'tenant'"),
        (("--request", "ship", "--split-by", "ship:order.owner"), "it leads to a dict"),
        (
            ("--request", "ship", "--split-by", "context:user", "--trace-ids"),
            "none had that context variable",
        ),
    ],
)
def test_a_name_that_matches_nothing_gets_a_message(flags, words, capture):
    command = (require("debian").executable, SERVING, "work", "in_loop", "ship", 20)
    assert words in run("record", "-o", capture, *flags, "--", *command, input="\n\n").stderr


@pytest.mark.parametrize(
    "flags",
    [
        ("--split-by", "tenant"),
        ("--split-by", "view:request.get('a')"),
        ("--split-by", "view:a[1"),
        ("--split-by", "view:a.id", "--split-by", "view:b.id"),
        ("--request", "-p"),
        ("--requests", "--mode", "cpu"),
    ],
)
def test_bad_options_are_refused(flags):
    done = run("record", *flags, "--", "true", check=False)
    assert done.returncode == 2 and flags[0][2:9] in done.stderr
