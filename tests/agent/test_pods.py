"""Replicas of a pod, made of real cgroups and of the directories that a kubelet would keep."""

import contextlib
import os
import re
import sys
from pathlib import Path

import pytest
from support.interpreters import missing
from support.product import WORKLOADS, started, until


@contextlib.contextmanager
def replica(number):
    mounts = re.findall(r"(\S+) cgroup2 ", Path("/proc/self/mounts").read_text())
    uid = f"{os.getpid():08x}-0000-4000-8000-{number:012x}"
    pod = Path(
        (mounts or missing("no cgroup2 hierarchy is mounted"))[0],
        f"kubepods-pod{uid.replace('-', '_')}.slice",
    )
    container = pod / f"cri-containerd-{number:064x}.scope"
    container.mkdir(parents=True)
    try:
        with started(sys.executable, WORKLOADS / "busy.py", "burn", 600) as process:
            (container / "cgroup.procs").write_text(str(process.pid))
            yield process.pid, uid
    finally:
        container.rmdir()
        pod.rmdir()


@pytest.mark.full
def test_replicas_are_one_service(agent, pyroscope, tmp_path):
    with replica(1) as (first, first_uid), replica(2) as (second, second_uid):
        pods = {first_uid: "shop-7d9f8b6c54-x2x9z", second_uid: "shop-5c6b7d8f9-qw7rt"}
        for uid, name in pods.items():
            (tmp_path / f"var-log/pods/prod_{name}_{uid}").mkdir(parents=True)
        own_logs = (
            "unshare",
            "--mount",
            "sh",
            "-ec",
            'mount --bind "$0" /var/log; exec "$@"',
            tmp_path / "var-log",
        )
        with agent.running(
            "-p", f"{first},{second}", "-F", 199, "--interval=0.3", pyroscope.listen().option, prefix=own_logs
        ):
            until(lambda: agent.metric("samples_total") >= 50, "samples")
    keys = ("service_name", "k8s_namespace_name", "k8s_pod_uid", "k8s_pod_name")
    assert {tuple(upload.labels[key] for key in keys) for upload in pyroscope.uploads()} == {
        ("shop", "prod", *pod) for pod in pods.items()
    }
