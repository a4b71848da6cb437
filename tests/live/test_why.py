"""`pyebpf why` as a command. tests/formats/test_findings.py has the rules."""

import json
import re
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import rough
from support.product import OWN_PID_NAMESPACE, PYEBPF, WORKLOADS, report_of, run, started

PYTHON = SimpleNamespace(executable=sys.executable)
TROUBLES = WORKLOADS / "troubles.py"


def place_of(trouble: str) -> str:
    [number] = [
        n for n, line in enumerate(TROUBLES.read_text().splitlines(), 1) if line.endswith(f"# {trouble}")
    ]
    return f"{TROUBLES}:{number})"


def why(directory: Path, *words: object, **options):
    done = run("why", *words, cwd=directory, **options)
    assert len(done.stdout.splitlines()) <= 30
    return done


@pytest.mark.parametrize(
    "conditions",
    [
        (),
        pytest.param(("deep", "forked", "reserved"), marks=pytest.mark.full),
        pytest.param(("churn", "rivals"), marks=pytest.mark.full),
    ],
)
def test_a_deadlock_and_the_capture_that_is_kept(conditions, tmp_path):
    with rough.under(conditions, PYTHON, TROUBLES, "deadlock") as child:
        text = why(tmp_path, "-p", child.pid, "-d", 2.5).stdout
    [deadlock] = [line for line in text.splitlines() if re.match(r"\d\. It looks like a deadlock", line)]
    assert place_of("pay") in deadlock and place_of("refund") in deadlock
    assert text.startswith(deadlock) or conditions
    assert deadlock in run("report", cwd=tmp_path).stdout


def test_an_idle_server_is_healthy_and_unharmed(tmp_path):
    with started(sys.executable, TROUBLES, "idle") as child, rough.unharmed(child.pid):
        assert why(tmp_path, child.pid, "-d", 1).stdout.startswith("Nothing was found wrong")


@pytest.mark.full
def test_a_quota(tmp_path):
    with rough.under(["quota"], PYTHON, TROUBLES, "spin") as child:
        first = why(tmp_path, "-p", child.pid, "-d", 3).stdout.splitlines()[0]
    assert "CPU quota of 0.30 cores throttled" in first and place_of("spin") in first


@pytest.mark.full
def test_a_leak_gets_its_holder_and_its_line(tmp_path):
    with started(sys.executable, TROUBLES, "leak") as child:
        findings = json.loads(run("why", child.pid, "-d", 3, "--json", cwd=tmp_path).stdout)["findings"]
    [leak] = [each for each in findings if each["kind"] == "memory_growth"]
    assert "__main__.SEEN grew" in leak["text"] and place_of("leak") == f"{leak['file']}:{leak['line']})"


@pytest.mark.full
def test_an_interrupt_gives_no_verdict_on_the_heap(tmp_path):
    with started(sys.executable, TROUBLES, "leak") as child:
        text = why(tmp_path, child.pid, prefix=("timeout", "--preserve-status", "-sINT", 7)).stdout
        brief = why(tmp_path, child.pid, "-d", 0.2).stdout
    assert "rose steadily" in text and "In the next" not in text
    assert "Nothing was found" not in brief


@pytest.mark.parametrize(("trouble", "number"), [("fault", signal.SIGSEGV), ("kill", signal.SIGKILL)])
def test_how_a_command_ended(trouble, number, tmp_path):
    done = why(tmp_path, "--", sys.executable, TROUBLES, trouble, check=False)
    first = done.stdout.splitlines()[1]
    assert done.returncode == 128 + number
    assert f"was ended by {number.name}" in first and place_of(trouble) in first


@pytest.mark.full
def test_a_command_that_runs_out_of_memory(tmp_path):
    with rough.memory_limit(100) as prefix:
        done = why(tmp_path, "--", *prefix, sys.executable, TROUBLES, "hoard", check=False)
    first = done.stdout.splitlines()[1]
    assert "killed by the kernel for lack of memory" in first and place_of("hoard") in first


@pytest.mark.full
@pytest.mark.parametrize("command", ["why -d 2.5", "agent --why --dir history --interval 1 -p $!"])
def test_without_a_target_and_in_the_agent(command, tmp_path):
    script = (
        f"{sys.executable} {TROUBLES} deadlock & sleep 1; timeout --preserve-status 6 {PYEBPF} {command}; :"
    )
    run(prefix=(*OWN_PID_NAMESPACE, "sh", "-c", script), cwd=tmp_path)
    [kept] = tmp_path.iterdir()
    assert [each["kind"] for each in report_of(kept)["findings"]] == ["deadlock"]


@pytest.mark.parametrize(
    ("words", "advice"),
    [("-o -", "names the capture"), ("-o x.html", "pyebpf export"), ("--mode cpu", "need wall mode")],
)
def test_what_is_refused(words, advice):
    done = run("why", "-p", 1, *words.split(), check=False)
    assert done.returncode == 2 and advice in done.stderr
