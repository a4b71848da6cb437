"""The command line of record: its files, its exit statuses and its faults."""

import json
import os
import pty
import re
import shutil
import signal
import stat
import subprocess
import tempfile
import time

import pytest
from support.interpreters import require
from support.product import PYEBPF, WORKLOADS, Profile, folded, names, record, run, started

BUSY = WORKLOADS / "busy.py"
NOBODY = 65534


@pytest.fixture
def target():
    with started(require("debian").executable, BUSY, "working", 100) as child:
        yield child


def recorder(target, capture, *flags, **options):
    # Under nohup it would inherit an ignored SIGHUP, and rightly go on ignoring it.
    process = subprocess.Popen(
        [
            "env",
            "--default-signal",
            PYEBPF,
            "record",
            "-p",
            str(target.pid),
            "-F",
            "499",
            "-o",
            capture,
            *flags,
        ],
        **{"stderr": subprocess.PIPE, **options},
    )
    while not capture.exists():
        assert process.poll() is None
        time.sleep(0.02)
    return process


def test_defaults_keep_the_earlier_capture(target, tmp_path):
    (tmp_path / "pyebpf.data").write_text("earlier")
    assert "at 99 Hz" in run("record", "-p", target.pid, "-d", 0.5, cwd=tmp_path).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pyebpf.data", "pyebpf.data.old"]
    assert (tmp_path / "pyebpf.data.old").read_text() == "earlier"
    assert (
        run("script", cwd=tmp_path).stdout.count(" cpu-clock:\n")
        == folded(tmp_path / "pyebpf.data").total
        > 0
    )


@pytest.mark.parametrize(
    ("name", "sign"), [("x.folded", ";working (<string>:"), ("x.perf", " py::working:<string>:")]
)
def test_format_from_the_name(name, sign, target, tmp_path):
    run("record", "-p", target.pid, "-d", 0.3, "-F", 999, "-o", tmp_path / name)
    assert sign in (tmp_path / name).read_text()
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -9 $$"], 137),
        (["no-such-program"], 127),
        (["/etc"], 126),
    ],
)
def test_exit_status_is_the_commands(command, status, capture):
    assert record(capture, *command, check=False).returncode == status
    assert capture.exists() == (status not in (126, 127))


def test_command_keeps_its_streams_and_runs_as_the_invoking_user(capture):
    script = (
        "cat; id -u; id -G; echo oops >&2; grep -E 'SigBlk|SigIgn' /proc/self/status; nice; ls /proc/self/fd"
    )
    done = record(
        capture,
        "sh",
        "-c",
        script,
        input="hello\n",
        env={**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)},
    )
    alone = subprocess.run(["sh", "-c", script], input="hello\n", capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["hello", str(NOBODY), str(NOBODY), *alone.stdout.splitlines()[3:]]
    assert done.stderr.startswith("oops\n")
    assert (capture.stat().st_uid, stat.S_IMODE(capture.stat().st_mode)) == (NOBODY, 0o600)


def test_command_is_sampled_from_its_first_instruction(capture):
    record(capture, require("debian").executable, "-S", "-c", "", hz=20000)
    assert folded(capture, "--frames", "all").where(lambda stack: "ld-linux" in stack[0]).total > 0


def test_command_outlives_the_duration(capture):
    words = [PYEBPF, "record", "-d", "0.1", "-o", capture, "--", "sh", "-c", "read -r _; exit 3"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as recorder:
        assert any("still runs" in line for line in recorder.stderr)
    assert recorder.returncode == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_signals(number, target, capture):
    process = recorder(target, capture)
    time.sleep(1.6)
    process.send_signal(number)
    process.communicate()
    exported = run("export", capture, "-f", "folded")
    assert Profile.parse(exported.stdout).through("working").total > 20
    assert ("incomplete" in exported.stderr) == (process.returncode != 0) == (number == signal.SIGKILL)
    assert target.poll() is None


def test_ends_with_its_target(target, capture):
    process = recorder(target, capture)
    target.kill()
    process.communicate(timeout=60)
    assert process.returncode == 0


def test_full_disk(target, tmp_path):
    script = (
        f'mount -t tmpfs -o size=32k none {tmp_path}; "$@"; echo $?; {PYEBPF} export {tmp_path}/x -f folded'
    )
    done = run(
        "record",
        "-p",
        target.pid,
        "-F",
        9999,
        "-o",
        tmp_path / "x",
        prefix=("unshare", "-m", "sh", "-c", script, "sh"),
    )
    status, _, stacks = done.stdout.partition("\n")
    assert status == "1" and "No space left" in done.stderr and "incomplete" in done.stderr
    assert Profile.parse(stacks).through("working").total > 1000 and target.poll() is None


def test_idle_target(capture):
    with started(require("debian").executable, WORKLOADS / "waiting.py", "blocked") as child:
        done = run("record", "-p", child.pid, "-d", 0.2, "-o", capture)
    assert "idle" in done.stderr and folded(capture).total == 0


def test_status_line_only_on_a_terminal(target, capture):
    ours, theirs = pty.openpty()
    recorder(target, capture, "-d", "0.7", stderr=theirs).wait()
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert "Ctrl-C stops\r\x1b[K" in shown
    assert "\r" not in run("record", "-p", target.pid, "-d", 0.1, "-o", capture).stderr


@pytest.mark.parametrize("shared", [True, False])
def test_status_line_keeps_off_a_commands_terminal(shared, capture):
    ours, theirs = pty.openpty()
    command = [PYEBPF, "record", "-o", capture, "--", require("debian").executable, BUSY, "working", "0.7"]
    subprocess.run(command, stdout=theirs if shared else subprocess.DEVNULL, stderr=theirs, check=True)
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert ("Ctrl-C stops" in shown) != shared


@pytest.mark.full
def test_a_function_that_gets_hot_after_many_others(capture):
    done = record(capture, require("debian").executable, WORKLOADS / "crowd.py", hz=4999)
    assert re.search(r"\d\d\.\d% +latecomer ", done.stderr)
    report = json.loads(run("report", capture, "--json").stdout)
    profile = folded(capture)
    assert profile.total == report["counters"]["taken"]
    assert len({name for stack in profile.stacks for name in names(stack) if name.startswith("one_")}) > 8192


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["-p", "4194305"], 1, "no process with PID 4194305"),
        (["-p", "{sleeper}"], 1, "is not Python"),
        (["-p", "{target}", "-o", "/no/such/directory/x"], 1, "cannot write /no/such/directory/x"),
        (["-p", "{target}", "-o", "/tmp"], 1, "Is a directory"),
        (["-p", "{target}", "-F", "0"], 2, "-F takes a whole number"),
        (["-p", "{target}", "-F", "9x"], 2, "not '9x'"),
        (["-p", "{target}", "-d", "nan"], 2, "-d takes a positive time"),
        (["-p", "1,,2"], 2, "-p takes process ids"),
        (["-p", "{target}", "-f", "gif"], 2, "no format 'gif'"),
        (["-p", "{target}", "--python-version", "3.2"], 2, "Python 3.2 is not supported"),
        (["-p", "{target}", "--cgroup", "/no/such"], 1, "/no/such is not a cgroup"),
        (["-p", "{target}", "true"], 2, "exclude each other"),
        ([], 2, "no target"),
    ],
)
def test_bad_input_gets_one_line_and_costs_no_file(arguments, status, words, target, tmp_path):
    (tmp_path / "pyebpf.data").write_text("earlier")
    with started("sh", "-c", "echo; exec cat") as sleeper:
        done = run(
            "record",
            *(word.format(target=target.pid, sleeper=sleeper.pid) for word in arguments),
            check=False,
            cwd=tmp_path,
        )
    assert done.returncode == status and words in done.stderr and done.stderr.count("\n") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_missing_privileges(target):
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        command = [shutil.copy(PYEBPF, directory), "record", "-p", str(target.pid)]
        done = subprocess.run(
            command, user=NOBODY, cwd=directory, capture_output=True, text=True, check=False
        )
    assert done.returncode == 1 and "sudo" in done.stderr and done.stderr.count("\n") == 1


def test_planted_link_is_not_followed(target, tmp_path):
    victim = tmp_path / "victim"
    victim.write_text("precious")
    (tmp_path / "x.folded").symlink_to(victim)
    run("record", "-p", target.pid, "-d", 0.1, "-o", tmp_path / "x.folded")
    assert victim.read_text() == "precious"


def test_a_signal_before_sampling_begins(target, capture):
    def signal_early():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)

    done = run("record", "-p", target.pid, "-F", 1, "-o", capture, preexec_fn=signal_early)
    # A tick may yet fall between the start and the stop.
    assert ("stopped before sampling began" in done.stderr) == (not folded(capture).total)
