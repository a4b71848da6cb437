"""The conditions of production, under which any workload can be run, and the check for harm."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Collection, Iterator
from pathlib import Path

from support.interpreters import missing
from support.product import WORKLOADS, let_settle, started, until

# The first five are set up inside the process, by tests/workloads/under.py.
CONDITIONS = ("deep", "forked", "reserved", "churn", "crowd", "rivals", "quota", "stops")
CGROUPS = Path("/sys/fs/cgroup")


def command_under(conditions: Collection[str], python, script: Path, *arguments: object) -> list[object]:
    return [python.executable, WORKLOADS / "under.py", ",".join(conditions), script, *arguments]


@contextlib.contextmanager
def family(*command: object, **options) -> Iterator[subprocess.Popen]:
    """Starts a workload whose descendants end with it."""
    with started(*command, start_new_session=True, **options) as child:
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def descendants(pid: int) -> list[int]:
    """With the process itself."""
    try:
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except (FileNotFoundError, ProcessLookupError):
        return [pid]
    return [pid, *(found for child in children.split() for found in descendants(int(child)))]


@contextlib.contextmanager
def rivals(count: int) -> Iterator[list[object]]:
    """Gives the words that put a command on the CPU for which they compete."""
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(started(*pinned, "sh", "-c", "echo; while :; do :; done"))
        yield pinned


@contextlib.contextmanager
def _limited(controller: str, files: tuple[str, str], value: int) -> Iterator[list[object]]:
    """`files` are the limit's in cgroups v1 and v2."""
    is_v1 = (CGROUPS / controller / files[0]).exists()
    group = Path(tempfile.mkdtemp(prefix="pyebpf-test-", dir=CGROUPS / controller if is_v1 else CGROUPS))
    try:
        limit = group / files[not is_v1]
        if not limit.exists():
            missing(f"the {controller} controller of cgroups is not enabled")
        limit.write_text(str(value))
        yield ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
    finally:
        until(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to empty")
        group.rmdir()


def quota(percent: int):
    """Gives the words that put a command in a new cgroup, with so much of a CPU."""
    return _limited("cpu", ("cpu.cfs_quota_us", "cpu.max"), percent * 1000)


def memory_limit(megabytes: int):
    return _limited("memory", ("memory.limit_in_bytes", "memory.max"), megabytes << 20)


@contextlib.contextmanager
def stops(group: int) -> Iterator[None]:
    done = threading.Event()

    def stop_and_continue():
        while not done.wait(0.23):
            os.killpg(group, signal.SIGSTOP)
            done.wait(0.07)
            os.killpg(group, signal.SIGCONT)

    thread = threading.Thread(target=stop_and_continue)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextlib.contextmanager
def under(
    conditions: Collection[str], python, script: Path, *arguments: object, **options
) -> Iterator[subprocess.Popen]:
    """Starts a workload, to be attached to. Under "forked" it runs in a child of that process."""
    assert set(conditions) <= set(CONDITIONS)
    with contextlib.ExitStack() as stack:
        prefix = [
            *(stack.enter_context(rivals(2)) if "rivals" in conditions else ()),
            *(stack.enter_context(quota(30)) if "quota" in conditions else ()),
        ]
        command = command_under(conditions, python, script, *arguments)
        child = stack.enter_context(family(*prefix, *command, **options))
        if "stops" in conditions:
            stack.enter_context(stops(child.pid))
        yield child


def _traces(pid: int) -> dict[str, int]:
    """Each of these rises if a sleeping process is woken, or a page of its is copied or brought in."""
    text = "".join(Path(f"/proc/{pid}/{name}").read_text() for name in ("status", "smaps_rollup"))
    found = dict(re.findall(r"^(Rss|Pss_Anon|\w+_ctxt_switches):\s+(\d+)", text, re.M))
    stat = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    found |= {"minor faults": stat[7], "major faults": stat[9]}
    assert len(found) == 6
    return {f"{name} of {pid}": int(value) for name, value in found.items()}


def _steady_traces(pids: list[int]) -> dict[str, int]:
    """A page that the kernel is moving counts as private, so a reading must be the same twice."""
    last = None
    while (now := {name: value for each in pids for name, value in _traces(each).items()}) != last:
        last = now
    return now


@contextlib.contextmanager
def unharmed(pid: int) -> Iterator[None]:
    """Checks that the block leaves no trace in an idle process, or in its descendants."""
    pids = descendants(pid)
    for each in pids:
        let_settle(each)
    before = _steady_traces(pids)
    yield
    after = _steady_traces(pids)
    risen = {name: (before[name], value) for name, value in after.items() if value > before[name]}
    assert not risen, risen
