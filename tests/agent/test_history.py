"""The directory: rotation, limits and a full disk."""

import contextlib
import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from agent.harness import Agent, plant, report
from support.capture import STARTED, Capture, py
from support.product import OWN_PID_NAMESPACE, PYEBPF, WORKLOADS, folded, run, started, until
from support.sampling import samples_of


def test_captures_adjoin_and_each_stands_alone(agent, busy):
    with agent.running("-p", busy.pid, "-F", 499, "--interval=0.3"):
        # The first samples wait for unwind tables, and go into the capture that is open when those are built.
        for _ in range(3):
            written = agent.metric("samples_total")
            until(lambda written=written: agent.metric("samples_total") > written, "a capture with samples")
        assert "another agent" in run("agent", "-p", busy.pid, "--dir", agent.directory, check=False).stderr
    reports = [report(path) for path in agent.captures()]
    for earlier, later in itertools.pairwise(reports):
        assert earlier["start_ns"] + earlier["duration_ns"] == later["start_ns"]
    whole = report(agent.directory)
    assert sum(one["samples"] for one in reports) == whole["samples"] == whole["counters"]["taken"]
    profiles = [profile for profile in map(folded, agent.captures()) if profile.total]
    assert len(profiles) >= 3 and all(profile.through("burn").total for profile in profiles)
    assert {path.stat().st_mode & 0o777 for path in agent.captures()} == {0o600}


def test_the_default_is_the_whole_host(agent):
    script = """
        "$1" agent --dir "$2" &
        until [ -e "$2/pyebpf.prom" ]; do sleep 0.05; done
        "$3" "$4" burn 1.5
        kill $!
        wait $!"""
    command = ("sh", "-c", script, "sh", PYEBPF, agent.directory, sys.executable, WORKLOADS / "busy.py")
    subprocess.run([*OWN_PID_NAMESPACE, *command], check=True, timeout=60)
    assert folded(agent.directory).through("burn").total == samples_of(1.5, 19)


@pytest.mark.full
def test_a_killed_agent_leaves_its_last_samples(agent, busy, otlp):
    with agent.running("-p", busy.pid, otlp.option, stop=signal.SIGKILL):
        [partial] = agent.directory.glob("*.partial")
        empty = partial.stat().st_size
        until(lambda: partial.stat().st_size > empty, "a flush")
    kept = report(agent.directory)["samples"]
    with agent.running("-p", busy.pid, otlp.listen().option):
        until(lambda: otlp.requests, "a request")
    assert otlp.uploads()[0].stacks.total() == kept == report(partial.with_suffix(".data"))["samples"]


def test_only_its_own_old_files_are_removed(agent, idle):
    old = plant(agent.directory, Capture(), STARTED, "otlp")
    recent = plant(agent.directory, Capture(), time.time_ns() - 600 * 10**9)
    others = [
        agent.directory / name
        for name in ("pyebpf.data", f"{old.name}.keep", "pyebpf-20200101T000000.0Z.data")
    ]
    for path in others:
        path.write_text("mine")
    link = agent.directory / "pyebpf-20200101T000000.000Z.data"
    link.symlink_to(others[0])
    with agent.running("-p", idle.pid, "--keep-time=1h"):
        pass
    assert not old.exists() and not agent.unsent() and recent.exists()
    assert all(path.read_text() == "mine" for path in [*others, link])


@contextlib.contextmanager
def small_disk(directory):
    """A file system that only this path leads to, and that ends with the test."""
    directory.mkdir()
    script = 'mount -t tmpfs -o size=256k tmpfs "$1" && echo && exec cat'
    with started("unshare", "--mount", "sh", "-c", script, "sh", directory) as holder:
        yield Path(f"/proc/{holder.pid}/root{directory}")


@pytest.mark.full
def test_a_full_disk_costs_only_new_samples(agent, busy, tmp_path, otlp):
    with small_disk(tmp_path / "disk") as disk:
        agent = Agent(disk / "history", agent.log, agent.metrics)
        plant(agent.directory, Capture().add([py("main")], 5), STARTED)
        with agent.running(
            "-p", busy.pid, "-F", 499, "--interval=0.2", "--keep-time=9999d", otlp.listen().option
        ):
            agent.await_captures(2)
            earlier = {path: path.read_bytes() for path in agent.captures()}
            with (disk / "ballast").open("wb", buffering=0) as ballast:
                while agent.metric("write_errors_total") < 3:
                    try:
                        ballast.write(bytes(4096))
                    except OSError as error:
                        assert error.errno == errno.ENOSPC
                        time.sleep(0.02)
            (disk / "ballast").unlink()
            agent.await_captures(2)
        assert all(path.read_bytes() == content for path, content in earlier.items())
        written = sum(report(path)["samples"] for path in agent.captures()[1:])
        assert (
            written
            == agent.metric("samples_total")
            == sum(upload.stacks.total() for upload in otlp.uploads())
        )
    assert agent.metric("samples_unwritten_total") > 0
    assert agent.log.read_text().count("No space left") == agent.log.read_text().count("works again") == 1


def test_a_deleted_directory_is_made_again(agent, busy):
    with agent.running("-p", busy.pid, "--interval", 0.2, "-F", 499):
        agent.await_captures(1)
        while agent.directory.exists():
            shutil.rmtree(agent.directory, ignore_errors=True)
        until(agent.captures, "a capture in the new directory")
    assert report(agent.directory)["samples"] > 0
    assert "was deleted" in agent.log.read_text()


def test_the_agent_says_why_it_ends(agent, idle):
    with agent.running("-p", idle.pid) as process:
        idle.kill()
        process.wait(20)
    assert "the processes given with -p have ended" in agent.log.read_text()


def test_a_fifo_in_place_of_the_default_metrics_is_replaced(agent, idle):
    """The directory is the invoking user's, so root must not write to whatever lies there."""
    agent.directory.mkdir()
    metrics = agent.directory / "pyebpf.prom"
    os.mkfifo(metrics)
    with subprocess.Popen([PYEBPF, "agent", "-p", str(idle.pid), "--dir", agent.directory]) as process:
        try:
            until(metrics.is_file, "the metrics")
        finally:
            process.kill()
    assert "pyebpf_samples_total" in metrics.read_text()
