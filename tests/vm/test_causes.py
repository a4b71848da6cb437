"""Waits, wakers, pools, events and requests on every kernel and architecture."""

import json

import pytest
from support.product import functions, names, run

pytestmark = pytest.mark.statistical


def report(job):
    job.success("causes")
    return json.loads(run("report", job.directory / "causes.data", "--json").stdout)


def test_waits_have_their_kinds_and_peers(job):
    waits = {(row["name"], row["wait"], row["peer"]) for row in report(job)["waits"]}
    peer = f"127.0.0.1:{job.read('mixed.ready')}"
    assert {("hang", "socket", peer), ("want", "lock", None), ("hold", "sleep", None)} <= waits


def test_a_lock_is_ended_by_its_holder_and_a_sleep_by_nobody(job):
    profile = job.profile("causes").through("[woken by]")
    assert profile.where(lambda stack: {"want", "hold"} <= set(functions(stack))).total > 100_000
    profile.expect_always(lambda stack: not any("nanosleep" in name for name in names(stack)))


def test_a_pool_works_for_its_caller(job):
    work = job.profile("causes", "--mode", "cpu", "--pools", "caller").through("serve")
    work.expect_share(lambda stack: "delegate" in functions(stack), 0.8, at_least=20)


@pytest.mark.parametrize(
    ("event", "function"),
    [("syscalls:sys_enter_getppid", "ask"), ("page-faults", "touch"), ("first-touch", "touch")],
)
def test_events_are_charged_to_their_functions(job, event, function):
    profile = job.profile("causes", "--event", event)
    profile.expect_share(lambda stack: function in functions(stack), 0.5, at_least=5)


def test_requests_are_named_and_timed(job):
    job.success("requests")
    row = json.loads(run("report", job.directory / "requests.data", "--json").stdout)["requests"][0]
    # Each sleeps for 0.1 s, and emulation adds to that.
    assert row["name"] == "answer" and 10 <= row["count"] <= 31 and 1e8 <= row["p50_ns"] <= 2e8


def test_memory_is_followed(job):
    (memory,) = report(job)["memory"]
    assert 4 << 20 < memory["start_bytes"] <= memory["peak_bytes"] < 64 << 20


def test_cycles_come_from_an_emulated_pmu_or_are_refused(job, guest):
    if guest.startswith("arm64"):
        work = job.profile("cycles")
        work.expect_share(lambda stack: "serve" in names(stack), 0.3)
    else:
        outcome = job.outcome("cycles")
        assert outcome.status == 1
        assert ("NMI" if guest == "x86-5.10" else "no PMU") in outcome.err


def test_the_heap_is_read(job):
    first = json.loads(job.success("heap").out)["holders"][0]
    assert (first["path"], first["items"]) == ("__main__.KEPT", 1000)


def test_exceptions_are_counted_or_refused(job):
    if "arm64" in job.guest.name or job.guest.name.endswith("5.10"):
        refused = job.outcome("swallows")
        assert refused.status == 1 and ("x86-64 alone" in refused.err or "Linux 5.13" in refused.err)
    else:
        assert job.profile("swallows").through("[raises ZeroDivisionError]").total == 20
