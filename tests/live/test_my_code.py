"""Real programs with a planted fault: the first screen of `report` must name its line."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.interpreters import missing, require, require_tool
from support.product import PYEBPF, WORKLOADS, let_settle, record, run, started

FAULTS = WORKLOADS / "faults"
WALL = ("--mode", "wall")
NARROW = {"COLUMNS": "80"}


def require_module(name):
    if subprocess.run([sys.executable, "-c", f"import {name}"], capture_output=True).returncode:
        missing(f"{name} is not installed")


def guilty_line(path):
    [number] = [n for n, line in enumerate(path.read_text().splitlines(), 1) if line.endswith("# guilty")]
    return number


def expect_on_first_screen(capture, source):
    for mode in ("wall", "cpu"):
        text = run("report", capture, "--mode", mode, env=NARROW).stdout
        # Findings come first, and on a busy machine a short program's imports may be one.
        lines = (text.partition("\n\n")[2] if text.startswith("1. ") else text).splitlines()
        assert re.search(rf"{source.name}:{guilty_line(source)}\b", "\n".join(lines[:12])), "\n".join(lines)


def mine(capture, *options):
    return json.loads(run("report", capture, "--json", *options).stdout)["mine"]


def test_django(capture, tmp_path):
    require_module("django")
    with started(sys.executable, "-B", FAULTS / "bookshop.py", tmp_path / "db") as server:
        recorder = subprocess.Popen([PYEBPF, "record", *WALL, "-o", capture, "-p", str(server.pid)])
        pages = f"http://127.0.0.1:{int(server.greeting)}/{{catalogue,count}}?[1-8]"
        try:
            while recorder.poll() is None and not capture.exists():
                subprocess.run(
                    [require_tool("curl"), "-fsS", "--noproxy", "*", pages], capture_output=True, check=True
                )
            subprocess.run(
                [require_tool("curl"), "-fsS", "--noproxy", "*", pages], capture_output=True, check=True
            )
        finally:
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
    expect_on_first_screen(capture, FAULTS / "bookshop.py")
    found = mine(capture)
    assert (found["functions"][0]["name"], found["packages"][0]["name"]) == ("catalogue", "django")
    assert found["idle"] > 0


@pytest.mark.full
def test_pandas(capture):
    require_module("pandas")
    record(capture, sys.executable, "-B", FAULTS / "sales.py", hz=199, flags=WALL)
    expect_on_first_screen(capture, FAULTS / "sales.py")


def test_pytest(capture, tmp_path):
    suite = tmp_path / "accounts_suite.py"
    suite.write_text((FAULTS / suite.name).read_text())
    record(capture, sys.executable, "-m", "pytest", suite, hz=199, flags=WALL, cwd=tmp_path)
    expect_on_first_screen(capture, suite)


@pytest.mark.parametrize("name", ["debian", "conda-3.8", "conda-3.14"])
def test_idle_threads_and_forked_workers(name, capture):
    source = FAULTS / "pools.py"
    done = record(capture, require(name).executable, source, hz=499, flags=WALL)
    found = mine(capture)
    functions = {row["name"]: row for row in found["functions"]}
    asleep = float(done.stdout) * 1e9
    assert functions["charge_card"]["waiting"] == pytest.approx(asleep, rel=0.2)
    # Each of these waits for work all the while.
    assert found["idle"] > 3 * asleep
    assert all(
        functions.get(idler, {"charged": 0})["charged"] < asleep / 2
        for idler in ("listen", "consume", "spin")
    )
    assert functions["work"]["total"] > 0
    lines = {row["line"]: row["total"] for row in found["lines"] if row["name"] == "fan_out"}
    assert max(lines, key=lines.get) == guilty_line(source)

    text = run("report", capture, "--table", "all").stdout
    assert re.search(r"% .*\bcharge_card ", text.split("Python call tree")[1].split("\n\n")[0])
    assert (text.count("(master)"), text.count("(worker)")) == (1, 2)


@pytest.mark.parametrize("mode", ["cpu", "wall", "gil-wait"])
@pytest.mark.full
def test_the_summary_has_the_figures_of_the_report(mode, capture):
    program = (WORKLOADS / "waiting.py", "contention") if mode == "gil-wait" else (FAULTS / "pools.py",)
    done = record(capture, sys.executable, "-B", *program, hz=999, flags=("--mode", mode))
    found = mine(capture)
    rows = [row for row in found["functions"] if row["charged"]][:5]
    shown = re.findall(r"^ +([\d.]+)%  ", done.stderr, re.MULTILINE)
    assert rows
    assert shown[: len(rows)] == [f"{100 * row['charged'] / found['total']:.1f}" for row in rows]


def test_the_summary_of_a_library_alone(capture):
    """Start-up has no Python frames, and its native functions must not be ranked among the Python ones."""
    done = record(capture, sys.executable, "-m", "this")
    table = (
        run("report", capture, "--table", "functions").stdout.split("Python functions (")[1].splitlines()[2:7]
    )
    assert len(table) == 5
    assert re.findall(r"^ +([\d.]+%)  ", done.stderr, re.MULTILINE) == [line.split()[0] for line in table]
    assert "[interpreter start-up]" in done.stderr


def test_the_summary_outlasts_its_batches(capture):
    done = record(capture, sys.executable, FAULTS / "many_stacks.py", hz=9999)
    found = mine(capture)
    [first, *_] = found["functions"]
    assert f"{100 * first['charged'] / found['total']:.1f}%  {first['name']} (" in done.stderr


def test_a_preloaded_allocator_is_interpreter_time(capture):
    libraries = list(Path("/usr/lib").glob("*/libjemalloc.so.2"))
    if not libraries:
        missing("libjemalloc2 is not installed")
    churn = "for _ in range(1500): keep = [bytes(600 + i) for i in range(2000)]"
    record(capture, "env", f"LD_PRELOAD={libraries[0]}", sys.executable, "-c", churn, hz=999)
    report = json.loads(run("report", capture, "--json").stdout)
    in_allocator = sum(row["self"] for row in report["functions"] if "jemalloc" in (row["object"] or ""))
    assert in_allocator > 0.05 * report["total"] > report["split"]["native"]


def test_dump_takes_the_same_patterns():
    program = (
        "import queue, threading\ndef take(): queue.Queue().get()\nthreading.Thread(target=take).start()\n"
    )
    with started(sys.executable, "-c", program + "print(flush=True); input()") as child:
        let_settle(child.pid)
        text = run("dump", "-p", child.pid, "--focus", "take", "--frames", "mine").stdout
    assert re.findall(r"^    (\S+) \(", text, re.MULTILINE) == ["Queue.get", "take"]
