"""Python is known by its contents, however it is built, named or embedded."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.interpreters import missing, require, require_tool
from support.product import (
    WORKLOADS,
    folded,
    functions,
    names,
    python_frames,
    record,
    record_running,
    run,
    started,
    witnessed,
)

PURE = WORKLOADS / "pure.py"


def build_host(directory, *flags):
    subprocess.run(
        ["gcc", "-O2", WORKLOADS / "host.c", "-o", directory / "host", *flags, "-lpthread", "-ldl"],
        check=True,
    )
    return directory / "host"


def home_of(python):
    return {**os.environ, "PYTHONHOME": str(python.executable.resolve().parents[1])}


def expect_known_place(capture, output, host_frame=None):
    """Python prints its chain and then sums, on the only line of the leaf's body."""
    expected = witnessed(output.splitlines()[0])
    name, file, line = expected[-1]
    entering = [*expected[:-1], (name, file, line - 1)]
    profile = (
        folded(capture, "--frames", "all").through("leaf").where(lambda stack: "chain" not in names(stack))
    )
    profile.expect_exact(lambda stack: python_frames(stack) in (expected, entering))
    profile.expect_share(lambda stack: python_frames(stack) == expected, 0.99)
    profile.expect_exact(lambda stack: not any("_EvalFrame" in name for name in names(stack)))
    if host_frame:
        folded(capture).through("leaf").expect_exact(
            lambda stack: host_frame in names(stack)[: names(stack).index("<module>")]
        )


@pytest.mark.parametrize("how", ["plain", "keys", "thread", "late", "twice"])
@pytest.mark.parametrize("name", ["pyenv-3.6", "pyenv-3.11", "conda-3.14"])
def test_dlopen_under_another_name(name, how, tmp_path, capture):
    python = require(name)
    library = shutil.copy(python.shared_libpython, tmp_path / "engine.bin")
    done = record(capture, build_host(tmp_path), PURE, library, how, env=home_of(python))
    expect_known_place(capture, done.stdout, "host_runs_python")


@pytest.mark.full
@pytest.mark.parametrize(
    "flags",
    [
        ("-no-pie",),
        ("-no-pie", "-fuse-ld=lld"),
        ("-pie",),
        ("-pie", "-fuse-ld=lld"),
        ("-pie", "-s"),
        ("-no-pie", "-s", "-rdynamic"),
    ],
    ids=" ".join,
)
def test_linked_statically(flags, tmp_path, capture):
    python = require("pyenv-3.11")
    host = build_host(tmp_path, "-DLINKED", *flags, python.static_libpython, "-lm", "-lutil")
    # The ring holds all the stack copies, however long the search for Python in the program takes.
    done = record(capture, host, PURE, flags=("--ring-size", 65536), env=home_of(python))
    expect_known_place(capture, done.stdout, None if "-s" in flags else "host_runs_python")


@pytest.mark.full
def test_variables_copied_into_the_executable(tmp_path, capture):
    python = require("pyenv-3.9")
    host = build_host(
        tmp_path,
        "-DLINKED",
        "-no-pie",
        "-fno-pic",
        python.shared_libpython,
        f"-Wl,-rpath,{python.shared_libpython.parent}",
    )
    assert "R_X86_64_COPY" in subprocess.check_output(["readelf", "-rW", host], text=True).replace(
        "AARCH64", "X86_64"
    )
    expect_known_place(capture, record(capture, host, PURE, env=home_of(python)).stdout, "host_runs_python")


@pytest.mark.full
@pytest.mark.parametrize("position", ["instead", "around"])
def test_eval_frame_as_the_boundary(position, tmp_path, capture):
    python = require("pyenv-3.11")
    extra = []
    if position == "around":
        (tmp_path / "wrap.c").write_text(
            "void *__real__PyEval_EvalFrameDefault(void *, void *, int);\n"
            "void *__wrap__PyEval_EvalFrameDefault(void *t, void *f, int e)\n"
            "{ return __real__PyEval_EvalFrameDefault(t, f, e); }\n"
        )
        extra = [
            tmp_path / "wrap.c",
            "-fno-optimize-sibling-calls",
            "-Wl,--wrap=_PyEval_EvalFrameDefault",
            "-fuse-ld=lld",
        ]
    host = build_host(tmp_path, "-DLINKED", *extra, python.static_libpython, "-lm", "-lutil")
    old = "__wrap__PyEval_EvalFrameDefault" if extra else "_PyEval_EvalFrameDefault"
    subprocess.run(["objcopy", f"--redefine-sym={old}=_PyEval_EvalFrame", host], check=True)
    expect_known_place(capture, record(capture, host, PURE, env=home_of(python)).stdout, "host_runs_python")


@pytest.mark.full
def test_two_runtimes(tmp_path, capture):
    first, second = require("pyenv-3.9"), require("pyenv-3.12")
    done = record(capture, build_host(tmp_path), PURE, first.shared_libpython, second.shared_libpython)
    expect_known_place(capture, done.stdout)
    for version in ("3.9", "3.12"):
        assert (
            folded(capture)
            .through("leaf")
            .where(lambda stack, v=version: f"libpython{v}" in "".join(stack))
            .total
            > 100
        )


@pytest.mark.parametrize("name", ["conda-3.8", "conda-3.10", "conda-3.15"])
def test_renamed_stripped_and_replaced_while_running(name, environment, tmp_path, capture):
    python = require(name)
    copy = shutil.copy(python.executable, tmp_path / "service")
    subprocess.run(["strip", copy], check=True)
    with started(
        copy, WORKLOADS / "known_place.py", "forever", env={**home_of(python), **environment(python)}
    ) as child:
        copy.unlink()
        shutil.copy(require("debian").executable, copy)
        record_running(capture, child.pid, 0.3, hz=1999)
    folded(capture).expect_exact(lambda stack: python_frames(stack) == witnessed(child.greeting))
    folded(capture).expect_exact(lambda stack: names(stack)[1:4] == ["outermost", "c_outer", "c_inner"])


def test_uwsgi(capture):
    uwsgi = require_tool("uwsgi-core")
    if not Path("/usr/lib/uwsgi/plugins/python3_plugin.so").exists():
        missing("uwsgi-plugin-python3 is not installed")
    done = record(capture, uwsgi, "--plugin", "python3", "--pyrun", PURE)
    expect_known_place(capture, done.stderr[done.stderr.index("[[") :])


@pytest.mark.full
def test_frozen_one_file_application(tmp_path, capture):
    freeze = [
        require("conda-3.12").executable,
        "-m",
        "PyInstaller",
        "--onefile",
        "--strip",
        "--log-level=ERROR",
        PURE,
    ]
    subprocess.run(
        freeze, cwd=tmp_path, check=True, env={**os.environ, "PYINSTALLER_CONFIG_DIR": str(tmp_path)}
    )
    expect_known_place(capture, record(capture, tmp_path / "dist/pure").stdout)


@pytest.fixture
def future_python(tmp_path):
    """3.12, claiming to be 3.99."""
    python = require("conda-3.12")
    image = bytearray(python.executable.read_bytes())
    symbols = subprocess.check_output(
        ["objdump", "-dF", "-j.rodata", "--disassemble=Py_Version", python.executable], text=True
    )
    image[int(symbols.split("<Py_Version> (File Offset: ")[1].split(")")[0], 16) + 2] = 99
    (tmp_path / "python").write_bytes(image)
    (tmp_path / "python").chmod(0o755)
    with started(tmp_path / "python", WORKLOADS / "busy.py", "working", 100, env=home_of(python)) as child:
        yield child.pid


@pytest.mark.full
def test_unknown_version_gets_native_stacks(future_python, capture):
    done = run("record", "-p", future_python, "-F", 999, "-d", 0.5, "-o", capture)
    assert done.stderr.count("warning") == 1 and "Python 3.99" in done.stderr
    folded(capture).expect_exact(
        lambda stack: "_PyEval_EvalFrameDefault" in names(stack) and not python_frames(stack), at_least=50
    )
    (row,) = [row for row in json.loads(run("ps", "--json").stdout) if row["pid"] == future_python]
    assert not row["ready"] and "not supported" in row["status"]


@pytest.mark.full
def test_version_override(future_python, capture):
    run("record", "-p", future_python, "-F", 999, "-d", 0.5, "-o", capture, "--python-version", "3.12")
    folded(capture).expect_exact(lambda stack: functions(stack) == ["<module>", "working"], at_least=50)

    wrong = run(
        "record", "-p", future_python, "-F", 999, "-d", 0.5, "-o", capture, "--python-version", "3.11"
    )
    assert "does not match" in wrong.stderr
    folded(capture).expect_always(lambda stack: not python_frames(stack), at_least=50)
