"""`dump` without BPF."""

import json
import os
import subprocess
import time

import pytest
from support.interpreters import EXPECTED, require
from support.product import OWN_PID_NAMESPACE, PLAIN_PYEBPF, WORKLOADS, let_settle, run, started
from support.waits import CAUSES, expected_waits

NO_BPF = ("setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin")
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
CHANGED = "[unknown: changed while it was read]"


def threads_of(pid, *flags, prefix=NO_BPF):
    processes = json.loads(run("dump", pid, "--json", *flags, prefix=prefix).stdout)["processes"]
    return {thread["name"]: thread for thread in processes[0]["threads"]}


def names(thread):
    return [frame["name"] for frame in thread["frames"]]


@pytest.mark.parametrize("name", EXPECTED)
def test_it_agrees_with_bpf(name):
    def essence(threads):
        return {
            name: (
                [(frame["name"], frame["line"]) for frame in thread["frames"] if frame["kind"] == "python"],
                *(thread[key] for key in ("tid", "state", "holds_gil", "waits_for_gil", "wait")),
            )
            for name, thread in threads.items()
        }

    with started(require(name).executable, WORKLOADS / "waiting.py", "blocked") as child:
        let_settle(child.pid)
        without, with_bpf = threads_of(child.pid), threads_of(child.pid, prefix=())
    assert without["stuck"]["frames"][0]["line"] == int(child.greeting)
    assert essence(without) == essence(with_bpf)


def test_threads_in_a_container_keep_their_stacks():
    command = (*OWN_PID_NAMESPACE, require("debian").executable, WORKLOADS / "waiting.py", "blocked")
    with started(*command) as child:
        with open(f"/proc/{child.pid}/task/{child.pid}/children") as children:
            pid = int(children.read())
        let_settle(pid)
        threads = threads_of(pid)
    assert threads["MainThread"]["tid"] == pid != threads["stuck"]["tid"]
    assert threads["stuck"]["frames"][0]["line"] == int(child.greeting)


@pytest.mark.parametrize("prefix", [NO_BPF, ()], ids=["alone", "with_bpf_at_hand"])
def test_what_each_thread_waits_for_and_since_when(prefix, tmp_path):
    path = tmp_path / "db.sock"
    with started(require("debian").executable, CAUSES, "kinds", path) as child:
        own = json.loads(child.greeting)
        let_settle(child.pid)
        time.sleep(0.3)
        least = time.time() - own["since"]
        threads = threads_of(child.pid, "--no-children", "--frames", "python", prefix=prefix)
        most = time.time() - own["began"]
    expected = expected_waits(own["port"], path) | ({"on_unix": ("socket", None)} if prefix else {})
    assert {name: (threads[name]["wait"], threads[name]["peer"]) for name in expected} == expected
    # Without BPF the time is not known on a host whose CPUs have lost much to a hypervisor.
    for waited in (threads[name]["waited_ns"] for name in expected):
        assert (prefix and waited is None) or least - 0.1 <= waited / 1e9 <= most + 0.1


@pytest.mark.parametrize("name", ["debian", "conda-3.9", "conda-3.13", "conda-3.14t"])
def test_a_running_stack_is_true_as_far_as_it_is_shown(name):
    outer = ["<module>", *(f"middleware_step_{number}" for number in reversed(range(67))), "serve"]
    with started(require(name).executable, WORKLOADS.parent / "bench/target.py") as child:
        stacks = [names(threads_of(child.pid)["MainThread"])[::-1] for _ in range(20)]
    for stack in stacks:
        shown = [name for name in stack if not name.startswith("[")]
        view = next((name.partition("_step")[0] for name in shown if name.startswith("view_")), None)
        whole = [*outer, *(f"{view}_step_{number}" for number in reversed(range(30))), "watch"]
        assert shown == whole[: len(shown)] or (shown[: len(outer)] == outer and not view)
        assert len(shown) >= len(outer) or CHANGED in stack
    assert any(stack[: len(outer)] == outer for stack in stacks)


def test_a_user_may_dump_a_process_of_its_own_and_no_other():
    python = require("debian").executable
    program = "def stuck(secret):\n print(flush=True); input()\nstuck(42)"
    with open(PLAIN_PYEBPF, "rb") as product, started(*NOBODY, python, "-c", program, cwd="/") as child:
        # The checkout may lie where that user cannot reach it.
        def dump(pid):
            command = [*NOBODY, f"/proc/self/fd/{product.fileno()}", "dump", str(pid), "--locals"]
            return subprocess.run(
                command, pass_fds=[product.fileno()], capture_output=True, text=True, check=False
            )

        let_settle(child.pid)
        own, other = dump(child.pid), dump(os.getpid())
    assert own.returncode == 0 and "stuck (<string>:2)" in own.stdout and "secret = 42" in own.stdout
    assert "native ones" in own.stderr
    assert other.returncode == 1 and "permission denied" in other.stderr and "sudo" in other.stderr
