"""record -e, against the numbers that the program knows or that getrusage gives it."""

import gzip
import json
import re
from pathlib import Path

import pytest
from support.interpreters import require
from support.product import WORKLOADS, folded, functions, record, record_while_stopped, run, started

COUNTED = WORKLOADS / "counted.py"
GETPPID = "syscalls:sys_enter_getppid"


def record_events(capture, flags, *arguments, name="debian", **options):
    done = record(capture, require(name).executable, COUNTED, *arguments, hz=499, flags=flags, **options)
    return json.loads(done.stdout)


def by_function(profile, names):
    return {name: profile.through(name).total for name in names}


def report(capture, *flags):
    return json.loads(run("report", capture, "--json", *flags).stdout)


@pytest.mark.parametrize(
    ("name", "event"),
    [("pyenv-3.8", GETPPID), ("debian", "syscalls:sys_exit_getppid"), ("conda-3.14t", GETPPID)],
)
def test_every_call_is_counted_with_its_function(name, event, capture):
    own = record_events(capture, ("-e", event, "-c", 1), "calls", 900, 10, name=name)
    profile = folded(capture)
    assert by_function(profile, own) == own
    assert profile.total == sum(own.values())


@pytest.mark.full
def test_a_hot_event_is_estimated_from_few_samples(capture):
    own = record_events(capture, ("-e", GETPPID), "calls", 30000, 100)
    assert by_function(folded(capture), own) == pytest.approx(own, rel=0.1)
    assert report(capture)["samples"] < sum(own.values()) / 20


def test_context_switches(capture):
    own = record_events(capture, ("-e", "cs,sched:sched_switch", "-c", 1), "switches")
    for event in ("context-switches", "sched:sched_switch"):
        assert by_function(folded(capture, "--event", event), own) == pytest.approx(own, abs=5)


def test_a_tick_in_the_midst_of_an_events_stack_copy(capture):
    with started(require("debian").executable, COUNTED, "through_ctypes") as child:
        own = record_while_stopped(capture, child, ("--mode", "wall", "-F", 9999, "-e", GETPPID, "-c", 1))
    folded(capture, "--event", GETPPID).expect_exact(
        lambda stack: functions(stack) == ["<module>", "through_ctypes"], marked=0, at_least=int(own)
    )


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    capture = tmp_path_factory.mktemp("events") / "together.data"
    return capture, record_events(capture, ("--mode", "wall", "-e", GETPPID, "-c", 1), "everything")


def test_wall_mode_and_a_tracepoint_share_a_capture(together):
    capture, own = together
    calls = folded(capture, "--event", GETPPID)
    assert calls.total == own["ask_often"] + own["ask_seldom"]
    calls.expect_exact(lambda stack: functions(stack)[:3] == ["<module>", "everything", "calls"], marked=0.01)
    assert folded(capture).through("everything").total / 1e6 == pytest.approx(own["seconds"], abs=0.03)


def test_every_view_names_the_unit(together, tmp_path):
    capture, own = together
    chosen, total = (capture, "--event", GETPPID), own["ask_often"] + own["ask_seldom"]
    assert f"{total:,} events of {GETPPID}" in run("report", *chosen).stdout
    found = report(*chosen)
    assert (found["unit"], found["event"], found["total"], found["time_ns"]) == (
        "count",
        GETPPID,
        total,
        None,
    )
    headers = re.findall(r"^\S.* (\d+) (\S+):$", run("script", *chosen).stdout, re.M)
    assert {event for _, event in headers} == {GETPPID}
    assert sum(int(weight) for weight, _ in headers) == total

    (track,) = json.loads(run("export", *chosen, "-f", "speedscope").stdout)["profiles"]
    assert (track["unit"], sum(track["weights"])) == ("none", total)
    (thread,) = json.loads(run("export", *chosen, "-f", "firefox").stdout)["threads"]
    assert sum(thread["samples"]["weight"]) == total
    assert GETPPID in run("export", *chosen, "-f", "svg").stdout
    run("export", *chosen, "-o", tmp_path / "calls.pprof")
    assert GETPPID.encode() in gzip.decompress((tmp_path / "calls.pprof").read_bytes())


def test_an_event_that_the_capture_lacks_is_refused_with_those_that_it_has(together):
    done = run("report", together[0], "--event", "page-faults", check=False)
    assert done.returncode == 1
    assert f"cpu-clock, {GETPPID}" in done.stderr


def test_other_processes_are_left_out_and_tracefs_is_not_needed(capture):
    script = 'umount -aqlt tracefs,debugfs; "$@" && ! grep -q tracefs /proc/mounts'
    prefix = ("unshare", "--mount", "sh", "-c", script, "sh")
    with started(require("debian").executable, COUNTED, "forever"):
        own = record_events(capture, ("-e", GETPPID, "-c", 1), "calls", 300, 3, prefix=prefix)
    assert folded(capture).total == sum(own.values())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("-e", "page-fault"), "choose cpu-clock, page-faults"),
        (("-e", "syscalls:sys_enter_nothing"), "no system call"),
        (("-e", "sched:sched_nothing"), "no tracepoint"),
        (("-e", "probe_libc:malloc"), "write to the target"),
        (("-e", "lock:contention_begin"), "safely"),
        (("-e", "syscalls:sys_enter_*"), "raw_syscalls:sys_enter"),
        (("-c", 5), "-F sets"),
    ],
)
def test_a_bad_event_gets_its_remedy(flags, words, capture):
    done = run("record", "-o", capture, *flags, "--", "true", check=False)
    assert done.returncode in (1, 2)
    assert words in " ".join(done.stderr.split())
    assert not capture.exists()


def test_cycles_are_sampled_or_refused_for_want_of_a_pmu(capture):
    command = ("record", "-e", "cycles", "-o", capture, "--", require("debian").executable, COUNTED)
    done = run(*command, "calls", 30000, 10, check=False)
    if any(Path("/sys/bus/event_source/devices").glob("*cpu*")) and not done.returncode:
        folded(capture).expect_share(lambda stack: "calls" in functions(stack), 0.5)
    else:
        assert done.returncode == 1
        assert "-e cpu-clock" in done.stderr
