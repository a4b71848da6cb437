"""No file is lost, no signal goes unheard, and no target can hold us up."""

import contextlib
import os
import re
import select
import shutil
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest
from support.interpreters import require
from support.product import PYEBPF, WORKLOADS, Profile, folded, let_run, let_settle, run, started, until

BUSY = WORKLOADS / "busy.py"


@pytest.fixture
def target():
    with started(require("debian").executable, BUSY, "working", 100) as child:
        yield child


@contextlib.contextmanager
def background(*args, until=None, **options):
    words = ["env", "--default-signal", PYEBPF, *map(str, args)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            while until and not until():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(("name", "sign"), [("x.data", "x.data"), ("x.folded", "x.folded.partial.data")])
def test_a_second_recorder_of_one_name_is_refused(name, sign, target, tmp_path):
    arguments = ("record", "-p", target.pid, "-F", 999, "-o", tmp_path / name)
    with background(*arguments, until=(tmp_path / sign).exists) as first:
        second = run(*arguments, "-d", 0.1, check=False)
        assert second.returncode == 1
        assert "--expand-output" in second.stderr
        let_run(target.pid, 0.1)
        first.terminate()
        assert first.wait() == 0
    assert [path.name for path in tmp_path.iterdir()] == [name]
    path = tmp_path / name
    assert (folded(path) if name == "x.data" else Profile.parse(path.read_text())).through("working").total


def test_each_rank_gets_a_file_of_its_own(tmp_path):
    done = run("record", "--expand-output", "-o", tmp_path / "%h-%p-%%.data", "--", "sh", "-c", "echo $$")
    assert [path.name for path in tmp_path.iterdir()] == [f"{socket.gethostname()}-{int(done.stdout)}-%.data"]
    run("record", "-o", tmp_path / "%p", "--", "true")
    assert (tmp_path / "%p").exists()


@pytest.mark.parametrize("command", [("report",), ("export", "-f", "folded"), ("diff", "a.data")])
@pytest.mark.parametrize("output", ["a.data", "./a.data", "sub/../a.data"])
def test_no_output_replaces_its_input(command, output, tmp_path):
    before = shutil.copy(WORKLOADS.parent / "fixtures/format-1/cpu.data", tmp_path / "a.data").read_bytes()
    (tmp_path / "sub").mkdir()
    done = run(*command, "a.data", "-o", output, check=False, cwd=tmp_path)
    assert done.returncode == 1
    assert "is the input" in done.stderr
    assert (tmp_path / "a.data").read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_export_leaves_nothing(number, tmp_path):
    with background("export", "-", "-o", tmp_path / "x.svg", stdin=subprocess.PIPE) as process:
        let_settle(process.pid)
        process.send_signal(number)
        assert process.wait(20) == -number
    assert not list(tmp_path.iterdir())


def blocks_sigint(pid):
    mask = re.search(r"SigBlk:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(mask, 16) >> (signal.SIGINT - 1) & 1


@pytest.mark.parametrize("has_reader", [False, True])
def test_a_signal_ends_a_recording_into_a_stalled_fifo(has_reader, target, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with contextlib.ExitStack() as stack:
        if has_reader:
            reader = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
            stack.callback(os.close, reader)
        flags = ("-F", 9999, "-d", 0.5, "-f", "perf-script", "-o", tmp_path / "fifo")
        process = stack.enter_context(
            background("record", "-p", target.pid, *flags, env={"TMPDIR": tmp_path})
        )
        if has_reader:
            assert select.select([reader], [], [], 60)[0]
        until(lambda: blocks_sigint(process.pid), "the recorder to take its signals")
        time.sleep(0.5)
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 1


def test_a_fifo_and_dev_stdout_are_written(tmp_path):
    source = WORKLOADS.parent / "fixtures/format-1/cpu.data"
    expected = run("export", source, "-f", "folded").stdout
    assert run("export", source, "-f", "folded", "-o", "/dev/stdout").stdout == expected
    os.mkfifo(tmp_path / "fifo")
    with background("export", source, "-f", "folded", "-o", tmp_path / "fifo"):
        assert (tmp_path / "fifo").read_text() == expected


def test_another_users_link_to_a_fifo_is_not_written_through(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "out").symlink_to(tmp_path / "fifo")
    os.lchown(tmp_path / "out", 12345, 12345)
    reader = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    run(
        "export",
        WORKLOADS.parent / "fixtures/format-1/cpu.data",
        "-f",
        "folded",
        "-o",
        tmp_path / "out",
    )
    assert not (tmp_path / "out").is_symlink() and (tmp_path / "out").read_text()
    assert os.read(reader, 100) == b""
    os.close(reader)
    assert stat.S_ISFIFO((tmp_path / "fifo").lstat().st_mode)


@pytest.fixture
def frozen(mounted):
    """A process that maps a library from a file system whose server has then stopped answering."""
    mount, server = mounted
    program = f"import ctypes; ctypes.CDLL('{mount}/plugin_a.so'); print(flush=True); input()"
    with started(require("debian").executable, "-c", program) as child:
        server.send_signal(signal.SIGSTOP)
        try:
            yield child, server
        finally:
            server.send_signal(signal.SIGCONT)


@pytest.mark.full
def test_a_hung_mount_under_one_target_stalls_no_other(frozen, target, capture):
    child, server = frozen
    flags = ("-p", f"{child.pid},{target.pid}", "-F", 999, "-d", 1, "-o", capture)
    with background("record", *flags) as process:
        said = ""
        while "next: pyebpf report" not in said:
            line = process.stderr.readline()
            assert line, said
            said += line
        server.send_signal(signal.SIGCONT)
    assert " 0 lost" in said
    assert folded(capture).through("working").total > 100
