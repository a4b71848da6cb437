"""A sample carries the names and the line of its own instant, or says that they are not known."""

import os
import subprocess

import pytest
from support.interpreters import EXPECTED, require
from support.product import WORKLOADS, folded, functions, names, python_frames, record, run


@pytest.mark.parametrize(
    "name", [name for name in EXPECTED if name.startswith("conda") or name in ("pyenv-2.7", "debian")]
)
def test_a_thread_that_is_renamed_for_each_job(name, capture):
    record(capture, require(name).executable, WORKLOADS / "renamed.py", hz=999)
    profile = folded(capture, "--threads")
    for job in ("job_a", "job_b", "job_c"):
        profile.through(job).expect_always(lambda stack, job=job: stack[0].endswith(f" {job}]"), at_least=5)


@pytest.mark.parametrize("name", ["pyenv-3.12", "conda-3.14"])
def test_names_after_the_interpreter_starts_again(name, tmp_path, capture):
    python, host = require(name), tmp_path / "host"
    library = python.shared_libpython
    flags = [f"-I{python.include_dirs[0]}", library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["gcc", WORKLOADS / "restarts.c", *flags, "-o", host], check=True)
    record(capture, host, hz=999, env={**os.environ, "PYTHONHOME": str(library.parents[1])})
    profile = folded(capture)
    assert all(profile.through(f"job_{n}").total > 10 for n in range(8)), str(profile)


@pytest.mark.parametrize("name", ["conda-3.14", "conda-3.15"])
def test_lines_under_the_jit_are_not_known(name, capture):
    """All the time is in lines 4 and 5, but compiled code leaves the frame at the head of the loop."""
    body = "".join(f"  {v} = {v} * 1.0000001 + 0.5 - 0.25 * {v} + 0.125 * {v} - 0.0625 * {v}\n" for v in "ab")
    program = f"def hot():\n a = b = 1.0\n for _ in range(3000000):\n{body}"
    program += "import sys\nhot()\nprint(sys._jit.is_enabled())"
    done = record(capture, require(name).executable, "-c", program, env={**os.environ, "PYTHON_JIT": "1"})
    assert done.stdout == "True\n"
    profile = folded(capture).through("hot")
    profile.expect_share(
        lambda stack: "hot (<string>)" in stack or python_frames(stack)[-1][2] in (4, 5), 0.9
    )
    assert "<string>:?" in run("report", capture, "--lines").stdout


@pytest.mark.full
def test_a_wait_is_charged_to_a_holder_of_its_own_gil(capture):
    record(
        capture,
        require("conda-3.14").executable,
        WORKLOADS / "own_gils.py",
        hz=999,
        flags=("--mode", "gil-wait"),
    )
    profile = folded(capture)
    for one, other in (("in_first", "in_second"), ("in_second", "in_first")):
        profile.through(one).expect_always(lambda stack, other=other: other not in names(stack))
        assert profile.where(lambda stack, one=one: functions(stack).count(one) == 2).total > 100_000


def test_samples_before_an_exec_keep_their_programs_name(capture):
    program = "import os\ndef before(): sum(range(300000))\nbefore()\nos.execv('/bin/true', ['true'])"
    loop = 'for i in $(seq 20); do "$0" -S -c "$1"; done'
    record(capture, "sh", "-c", loop, require("debian").executable, program)
    samples = [sample for sample in run("script", capture).stdout.split("\n\n") if "before" in sample]
    assert len(samples) > 50
    assert {sample.split()[0] for sample in samples} == {"python3"}
