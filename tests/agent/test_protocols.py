"""What arrives, decoded by the consumers' own code, is what the history holds."""

import socket
import subprocess
import uuid
from collections import Counter

import pytest
from agent.harness import plant, report
from agent.receiver import pprof_stacks
from support.capture import MS, STARTED, Capture, Mode, Process, State, Stream, Thread, kernel, native, py
from support.product import PYEBPF, until

CONTAINER = "0123456789abcdef" * 4
POD = "01234567-89ab-cdef-0123-456789abcdef"

pytestmark = pytest.mark.full


def send_planted(agent, idle, receiver, capture, *args):
    marker = plant(agent.directory, capture, STARTED, receiver.protocol).with_suffix(
        f".unsent-{receiver.protocol}"
    )
    with agent.running("-p", idle.pid, "--keep-time=9999d", receiver.listen().option, *args):
        until(lambda: not marker.exists(), "the capture to be sent")
    return [
        upload
        for upload in receiver.uploads()
        if upload.labels.get("host", upload.labels.get("host.name")) == "web1"
    ]


def exported(directory, *args):
    """The history's nanoseconds, which pprof alone has without rounding."""
    return pprof_stacks(subprocess.check_output([PYEBPF, "export", directory, "-f", "pprof", *args])).total()


def test_live_totals_equal_the_history(agent, busy, pyroscope, otlp):
    urls = (pyroscope.listen().option, otlp.listen().option + "/")
    with agent.running("-p", busy.pid, "-F", 199, "--interval=0.5", *urls, "--label=deploy.env=prod"):
        until(lambda: agent.metric("samples_total") >= 100, "samples")
        agent.await_captures(2)
    local = report(agent.directory)["samples"]
    assert local == agent.metric("samples_total") and not agent.unsent()
    pushed, sent = pyroscope.uploads(), otlp.uploads()
    stacks = sum((upload.stacks for upload in pushed), Counter())
    assert stacks == sum((upload.stacks for upload in sent), Counter())
    assert stacks.total() == local
    assert sum(count for stack, count in stacks.items() if "burn" in stack) > 0.9 * local
    assert len({uuid.UUID(upload.id) for upload in pushed}) == len(pushed)
    first, second = pushed[0].labels, sent[0].labels
    assert (first["__name__"], second["__name__"]) == ("process_cpu", "samples")
    assert first["pid"] == second["process.pid"] == str(busy.pid)
    assert first["host"] == second["host.name"] == socket.gethostname()
    assert first["deploy_env"] == second["deploy.env"] == "prod"
    assert first["python_version"] == second["process.runtime.version"] != ""


def test_each_process_is_named_for_its_unit_workload_or_script(agent, idle, receiver):
    processes = {
        "shop": Process(1, cgroup="/system.slice/shop.service/workers"),
        "worker.py": Process(
            2, script="worker.py", container=CONTAINER, cgroup=f"/system.slice/containerd.service/{CONTAINER}"
        ),
        "app.py": Process(3, cgroup="/user.slice/user@1000.service/app.slice/term.scope"),
        'a"b\\x0a{é}': Process(4, script='a"b\n{é}'),
        "uwsgi": Process(5, name="uwsgi", script=""),
        "api": Process(
            6, container=CONTAINER, cgroup=f"/kubepods/pod{POD}/{CONTAINER}", workload="api", pod="prod/api-0"
        ),
    }
    capture = Capture()
    for process in processes.values():
        capture.add(
            [py("main"), native("deflate"), kernel("fault")], process.pid, Thread(process, process.pid)
        )
    uploads = send_planted(agent, idle, receiver, capture)
    service, container = (
        ("service.name", "container.id") if receiver.protocol == "otlp" else ("service_name", "container_id")
    )
    assert {upload.labels[service]: upload.stacks for upload in uploads} == {
        name: {("main", "deflate", "fault"): process.pid} for name, process in processes.items()
    }
    assert [upload.labels.get(container) for upload in uploads] == [
        None,
        CONTAINER,
        None,
        None,
        None,
        CONTAINER,
    ]
    pod = {key.replace(".", "_"): value for key, value in uploads[-1].labels.items() if "k8s" in key}
    assert pod == {"k8s_namespace_name": "prod", "k8s_pod_name": "api-0", "k8s_pod_uid": POD}


def test_workers_with_equal_labels_are_added_up(agent, idle, receiver):
    capture = Capture()
    for pid in range(1, 9):
        capture.add([py("serve")], pid, Thread(Process(pid, script=f"{pid % 2}.py"), pid))
    uploads = send_planted(agent, idle, receiver, capture, "--label=pid=")
    assert [upload.stacks for upload in uploads] == [{("serve",): 16}, {("serve",): 20}]
    assert not any(upload.threads for upload in uploads)


def test_threads_stay_apart_unless_they_are_many(agent, idle, otlp):
    capture = Capture()
    for pid, count in ((1000, 3), (2000, 100)):
        for tid in range(pid, pid + count):
            capture.add([py("serve")], 1, Thread(Process(pid), tid))
    uploads = send_planted(agent, idle, otlp, capture)
    assert [(len(upload.threads), upload.stacks.total()) for upload in uploads] == [(3, 3), (0, 100)]


def test_a_stack_that_is_too_deep_keeps_both_ends(agent, idle, receiver):
    names = [f"f{depth}" for depth in range(1200)]
    [upload] = send_planted(agent, idle, receiver, Capture().add([py(name) for name in names]))
    assert upload.stacks == {(*names[:499], "[truncated]", *names[-500:]): 1}


def test_wall_mode_sends_a_wall_and_a_cpu_profile(agent, busy, idle, pyroscope, otlp):
    urls = (pyroscope.listen().option, otlp.listen().option)
    with agent.running("-p", f"{busy.pid},{idle.pid}", "-F", 199, "--mode=wall", "--interval=0.3", *urls):
        until(lambda: agent.metric("samples_total") >= 50, "samples")
    local = {
        "wall:wall:nanoseconds:wall:nanoseconds": exported(agent.directory, "--show-idle"),
        "process_cpu:cpu:nanoseconds:cpu:nanoseconds": report(agent.directory, "--mode=cpu")["samples"],
    }
    for receiver in (pyroscope, otlp):
        totals = Counter()
        for upload in receiver.uploads():
            totals[upload.type] += upload.stacks.total()
        assert totals == local


def test_labels_replace_and_remove_ours_in_a_timed_mode(agent, idle, receiver):
    capture = Capture(Mode.OFF_CPU).add([py("wait")], 3, weight=7 * MS, state=State.SLEEPING)
    labels = ("--label=service.name=a=b\n", "--label=pid=", "--label=python_version=")
    [upload] = send_planted(agent, idle, receiver, capture, *labels)
    assert sorted(upload.labels.values()) == ["a=b\\x0a", "off_cpu", "web1"]
    assert upload.stacks == {("wait",): 21 * MS}


def test_a_large_capture_is_split_within_the_limits(agent, idle, receiver):
    capture, wanted = Capture(), Counter()
    for number in range(17_000):
        name = f"f{number}" + "x" * 100
        capture.add([py(name)])
        wanted[(name,)] = 1
    uploads = send_planted(agent, idle, receiver, capture)
    assert len({upload.id for upload in uploads}) == len(uploads) > 2
    assert sum((upload.stacks for upload in uploads), Counter()) == wanted


def test_processes_with_the_same_code_stay_within_a_burst(agent, idle, receiver):
    """Pyroscope counts the names once for each, and takes at most 2 MB at once."""
    capture = Capture()
    for pid in range(1, 7):
        capture.add([py(f"f{depth}" + "x" * 10_000) for depth in range(40)], 1, Thread(Process(pid), pid))
    assert len(send_planted(agent, idle, receiver, capture)) == 6
    assert len(receiver.requests) >= 3


def test_streams_that_are_not_time_are_left_out(agent, idle, receiver):
    capture = Capture().add([py("main")], 2)
    for number, (unit, shape) in enumerate(((1, 0), (2, 0), (2, 2))):  # Counts, bytes, and a gauge of bytes.
        capture.add([py("other")], weight=4096, stream=Stream(f"s{number}", unit, shape, 0))
    [upload] = send_planted(agent, idle, receiver, capture)
    assert upload.stacks == {("main",): 2}
