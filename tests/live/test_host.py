"""Many processes at once. Every whole-host run has a PID namespace of its own."""

import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest
from support.interpreters import missing, require, require_tool
from support.product import (
    OWN_PID_NAMESPACE,
    PYEBPF,
    WORKLOADS,
    Profile,
    folded,
    functions,
    is_whole,
    let_run,
    names,
    record,
    run,
    started,
)

BUSY = WORKLOADS / "busy.py"
FAMILIES = WORKLOADS / "families.py"
CONTAINER = "c0ffee" + "0123456789" * 5 + "abcdef01"


def record_host(capture, script, *flags, before="", **options):
    """Runs the script while `record` watches the namespace."""
    whole = f"""{before}
        "$@" & recorder=$!
        while [ ! -e {capture} ]; do kill -0 $recorder || exit 1; sleep 0.02; done
        {script}
        kill -TERM $recorder; wait $recorder"""
    return run(
        "record",
        "-F",
        999,
        "-o",
        capture,
        *flags,
        prefix=(*OWN_PID_NAMESPACE, "sh", "-c", whole, "sh"),
        **options,
    )


def expect_busy(profile, function, **limits) -> Profile:
    """The stacks of busy.py, whose function has this name."""
    profile = profile.through(function)
    profile.expect_exact(lambda stack: functions(stack) == ["<module>", function], marked=0.01, **limits)
    return profile


@contextmanager
def container_cgroup(mount):
    outer = Path(mount, f"pyebpf-test-{os.getpid()}")
    inner = outer / f"docker-{CONTAINER}.scope"
    inner.mkdir(parents=True)
    try:
        yield inner
    finally:
        inner.rmdir()
        outer.rmdir()


def mounted(pattern):
    return re.findall(rf"(\S+) {pattern}", Path("/proc/self/mounts").read_text())


@pytest.fixture
def cgroup():
    with container_cgroup((mounted("cgroup2 ") or missing("no cgroup2 hierarchy is mounted"))[0]) as inner:
        yield inner


@pytest.mark.full
@pytest.mark.parametrize("how", ["-a", "command"])
def test_short_processes(how, capture):
    script = f"seq 200 | xargs -P 4 -I N {require('debian').executable} -S {WORKLOADS / 'short.py'}"
    done = record_host(capture, script, "-a") if how == "-a" else record(capture, "sh", "-c", script, hz=999)
    seconds = [float(line) for line in done.stdout.split()]
    profile = folded(capture).through("brief_work")
    profile.expect_exact(lambda stack: functions(stack) == ["<module>", "brief_work"], marked=0.01)
    assert len(seconds) == len({stack[0] for stack in profile.stacks}) == 200
    assert profile.total / 999 >= 0.95 * sum(seconds)


@pytest.mark.full
def test_one_recording_of_everything(cgroup, tmp_path, capture):
    versions = ["pyenv-2.7", "pyenv-3.8", "debian", "conda-3.13t", "conda-3.15"]
    debian, hidden = require("debian").executable, require("conda-3.12")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # The container's interpreter exists only on an overlay that only it has mounted.
        (tmp_path / "box").mkdir()
        (tmp_path / "box.sh").write_text(f"""
            echo $$ >{cgroup}/cgroup.procs
            exec unshare -Urmpf --mount-proc sh -ec '
                cd {tmp_path}; mount -t tmpfs none box; cd box; mkdir low up work root
                cp {hidden.executable} low/secret
                mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none root
                PYTHONHOME={hidden.executable.parents[1]} unshare -pf root/secret {BUSY} in_container 0.4'""")
        script = "".join(
            f'{require(name).executable} {BUSY} version_{i} 0.4 & jobs="$jobs $!"\n'
            for i, name in enumerate(versions)
        )
        script += f"""sh {tmp_path}/box.sh & jobs="$jobs $!"
            {debian} -m gunicorn -b fd://{listener.fileno()} -w 2 --max-requests 5 \
                --chdir {WORKLOADS} families:application & server=$!
            {debian} {FAMILIES} pools; {debian} {FAMILIES} client {listener.getsockname()[1]}
            sha256sum /usr/bin/python3* >/dev/null; kill $server; wait $server $jobs"""
        with started(debian, BUSY, "outsider", 100):
            record_host(
                capture,
                script,
                "-a",
                pass_fds=[listener.fileno()],
                env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
            )

    profile = folded(capture)
    for function in [*(f"version_{i}" for i in range(5)), "in_container"]:
        expect_busy(profile, function, at_least=250)
    for function, caller, processes in (
        ("application", "SyncWorker.handle_request", 5),
        ("forked_job", "mapstar", 1),
        ("spawned_job", "mapstar", 1),
    ):
        profile.through(function).expect_exact(
            lambda stack, pair=(caller, function): pair in pairwise(functions(stack)),
            marked=0.01,
            at_least=150,
        )
        assert len({stack[0] for stack in profile.through(function).stacks}) >= processes
    assert not profile.through("outsider").total and "sha256sum" not in str(profile.stacks)
    assert all(int(re.match(r"\[process (\d+) ", stack[0])[1]) < 1000 for stack in profile.stacks)

    contained = folded(capture, "--container", CONTAINER[:12])
    assert contained.through("in_container").total == profile.through("in_container").total
    assert not contained.through("version_0").total
    contained.through("in_container").expect_share(lambda stack: "builtin_sum (secret)" in stack, 0.8)


@pytest.mark.parametrize("chosen", ["cgroup", "user", "comm", "all-processes"])
@pytest.mark.full
def test_filters(chosen, cgroup, tmp_path, capture):
    debian = require("debian").executable
    (tmp_path / "by-name").symlink_to(debian)
    flags = {
        "cgroup": ("--cgroup", cgroup.parent),
        "user": ("--user", "nobody"),
        "comm": ("--comm", "by-name"),
        "all-processes": ("-a", "--all-processes"),
    }
    script = f"""sh -c 'echo $$ >{cgroup}/cgroup.procs; exec {debian} {BUSY} by_cgroup 0.1'
        setpriv --reuid=nobody {debian} - by_user 0.1 <{BUSY}
        {tmp_path}/by-name {BUSY} by_comm 0.1
        head -c 100000000 /dev/zero | sha256sum"""
    record_host(capture, script, *flags[chosen])
    profile = folded(capture)
    seen = {name for name in ("by_cgroup", "by_user", "by_comm") if profile.through(name).total}
    assert seen == ({"by_cgroup", "by_user", "by_comm"} if chosen == "all-processes" else {f"by_{chosen}"})
    assert ("(sha256sum)" in str(profile.stacks)) == (chosen == "all-processes")


@pytest.mark.parametrize("absolute", [True, False])
def test_cgroup_of_v1(absolute, capture):
    debian = require("debian").executable
    mounts = mounted(r"cgroup \S*\b(?:pids|name=systemd)\b")
    if not mounts:
        pytest.skip("this host has no cgroup v1 hierarchy; the guests mount one")
    with container_cgroup(mounts[0]) as inner:
        script = f"""sh -c 'echo $$ >{inner}/cgroup.procs; exec {debian} {BUSY} inside 0.1'
            {debian} {BUSY} outside 0.1"""
        record_host(capture, script, "--cgroup", inner.parent if absolute else f"/{inner.parent.name}")
    assert folded(capture).through("inside").total and not folded(capture).through("outside").total


@pytest.mark.full
def test_chroot(tmp_path, capture):
    root = tmp_path / "root"
    root.mkdir()
    shutil.copy(require("conda-3.12").executable, root / "jailed")
    script = f"""for d in usr lib lib64 var; do mkdir {root}/$d; mount --rbind /$d {root}/$d; done
        PYTHONHOME={require("conda-3.12").executable.parents[1]} \
        chroot {root} /jailed - in_jail 0.2 <{BUSY}"""
    record(capture, "unshare", "-m", "sh", "-ec", script, hz=999)
    expect_busy(folded(capture), "in_jail").expect_share(lambda stack: "builtin_sum (jailed)" in stack, 0.8)


@pytest.mark.parametrize("children", [True, False])
def test_descendants_present_and_future(children, capture):
    python = require("debian").executable
    shell = f"{python} {BUSY} present 2 & while {python} {BUSY} future 0.1 >/dev/null; do :; done"
    script = f"import os; os.system('{shell}')"
    with started(python, "-c", script, start_new_session=True) as parent:
        try:
            run(
                "record",
                "-p",
                parent.pid,
                "-F",
                999,
                "-d",
                1,
                "-o",
                capture,
                *(() if children else ("--no-children",)),
            )
        finally:
            os.killpg(parent.pid, signal.SIGKILL)
    profile = folded(capture)
    assert bool(profile.through("present").total) == bool(profile.through("future").total) == children


@pytest.mark.full
def test_exec_under_the_same_pid(capture):
    record(
        capture,
        require("debian").executable,
        FAMILIES,
        "reexec",
        require("pyenv-3.8").executable,
        BUSY,
        "after_exec",
        0.15,
        hz=1999,
    )
    profile = folded(capture)
    profile.through("burn").expect_exact(
        lambda stack: functions(stack) == ["<module>", "reexec", "burn"], marked=0.01
    )
    profile.through("burn").expect_always(lambda stack: "libpython3.8" not in str(stack))
    expect_busy(profile, "after_exec").expect_always(lambda stack: "(python3.11)" not in str(stack))


@pytest.mark.full
def test_pid_reuse(capture):
    # clone3() can ask for a PID, which the namespace has free again each time.
    spawn = """import ctypes, os, sys
wanted = ctypes.c_int(500)
arguments = (ctypes.c_uint64 * 10)(0, 0, 0, 0, 17, 0, 0, 0, ctypes.addressof(wanted), 1)
pid = ctypes.PyDLL(None).syscall(435, arguments, 80)
assert pid in (0, 500)
os.waitpid(pid, 0) if pid else os.execv(sys.argv[1], sys.argv[1:])"""
    versions = {"3.9": require("pyenv-3.9"), "3.12": require("pyenv-3.12")}
    script = "\n".join(
        f"/usr/bin/python3 -c '{spawn}' {python.executable} {BUSY} on_{v[2:]} 0.1"
        for v, python in [*versions.items()] * 2
    )
    record_host(capture, script, "-a")
    for version in versions:
        profile = expect_busy(folded(capture, "--pid", 500), f"on_{version[2:]}", at_least=150)
        profile.expect_always(
            lambda stack, v=version: set(re.findall(r"libpython(3\.\d+)", str(stack))) <= {v}
        )
        profile.expect_share(lambda stack, v=version: f"builtin_sum (libpython{v}.so.1.0)" in stack, 0.8)


def test_leader_exits_first(capture):
    record(capture, require("debian").executable, FAMILIES, "survivor", hz=2999)
    profile = folded(capture, "--threads", "--thread", "survivor").where(
        lambda stack: "_decimal" in stack[-1]
    )
    profile.expect_exact(
        lambda stack: (
            re.fullmatch(r"\[thread \d+ survivor]", stack[0])
            and "survivor.<locals>.outlives_leader" in functions(stack)
        ),
        marked=0.01,
    )


@pytest.mark.parametrize("how", ["plugins", "many_libraries"])
@pytest.mark.full
def test_libraries_loaded_during_the_recording(how, plugins, capture):
    # A stranger's events must not keep the recorder from hearing of ours.
    with started("sh", "-c", "echo; while sleep 0.02; do :; done"):
        record(capture, require("debian").executable, FAMILIES, how, plugins, hz=1999)
    profile = folded(capture)
    for letter in "ab" if how == "plugins" else "a":
        used = profile.through(f"uses_{letter}")
        used.expect_always(
            lambda stack, own=f"plugin_{letter}": all(
                name == own for name in names(stack) if name.startswith("plugin_")
            )
        )
        used.expect_exact(
            lambda stack, f=f"uses_{letter}": functions(stack) == ["<module>", how, f], marked=0.1
        )
        used.expect_share(lambda stack, own=f"plugin_{letter}": own in names(stack) and is_whole(stack), 0.9)


@pytest.mark.parametrize("how", ["tiny-ring", "stalled-output"])
def test_every_sample_is_written_or_counted(how, capture):
    with started(require("debian").executable, BUSY, "working", 100) as child:
        command = [PYEBPF, "record", "-p", str(child.pid), "-F", "9999", "-o", "-"]
        command += ["--ring-size", "4" if how == "tiny-ring" else "256"]
        with (
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, pipesize=4096
            ) as recorder,
            ThreadPoolExecutor(1) as reader,
        ):
            try:
                # Its first bytes say that sampling has begun.
                select.select([recorder.stdout], [], [], 60)
                if how == "stalled-output":
                    let_run(child.pid, 2.2)
                output = reader.submit(recorder.communicate)
                let_run(child.pid, 0.5)
            finally:
                recorder.terminate()
            data, summary = output.result()
    capture.write_bytes(data)
    counters = json.loads(run("report", capture, "--json").stdout)["counters"]
    assert counters["lost"] > 0 and f"{counters['lost']} lost" in summary.decode()
    assert folded(capture).total + counters["lost"] == counters["taken"]


@pytest.mark.full
@pytest.mark.parametrize(
    "lie",
    [
        "broken_files",
        "looping_frames",
        "huge_name",
        "generated_code fifo",
        "generated_code map",
        "generated_code replaced",
    ],
)
def test_hostile_process_costs_only_its_own_detail(lie, plugins, capture):
    python = require("pyenv-3.9").executable
    how, _, extra = lie.partition(" ")
    done = record(
        capture,
        "sh",
        "-c",
        f"{python} {BUSY} honest 0.3 & {python} {WORKLOADS / 'hostile.py'} {how} {plugins} {extra}; wait",
        hz=999,
    )
    text = run("export", capture, "-f", "folded").stdout
    profile = Profile.parse(text)
    expect_busy(profile, "honest", at_least=250)
    assert "\x1b" not in text + done.stderr

    sign = {
        "broken_files": "burn",
        "looping_frames": "[truncated]",
        "huge_name": "\\x1b[2Jnnn",
        "generated_code": {"fifo": "[jit]", "replaced": "made again"}.get(extra, "made at run time"),
    }[how]
    assert profile.where(lambda stack: any(frame.startswith(sign) for frame in stack)).total > 50


@pytest.mark.full
def test_ended_processes_leave_the_kernels_maps(capture):
    script = f"""for id in $(sed -n 's/^map_id:\\s*//p' /proc/$PPID/fdinfo/*); do
            {require_tool("bpftool")} map show id $id | grep -q ' name tracked ' && break
        done
        for _ in $(seq 100); do sleep 60 & sleepers="$sleepers $!"; done
        {require_tool("bpftool")} -j map dump id $id
        kill $sleepers; wait; sleep 3
        exec {require_tool("bpftool")} -j map dump id $id"""
    during, after = map(json.loads, record(capture, "sh", "-c", script, hz=99).stdout.splitlines())
    assert len(during) > 100
    # The shell is left, and perhaps the last sleep, which has only just ended.
    assert len(after) in (1, 2)
