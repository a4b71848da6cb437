"""PyPI's builds of common libraries. With -s, this prints the figures of docs/reference/support.md."""

import os
import subprocess
from pathlib import Path

import pytest
from support.product import (
    TABLE_NOT_READY,
    folded,
    functions,
    is_whole,
    names,
    only,
    record_running,
    started,
)

HERE = Path(__file__).parent
SECONDS = float(os.environ.get("WHEEL_SECONDS", "0.8"))
# A part of the name of each one's native file, and whether it has assembly or generated code without CFI.
LIBRARIES = {
    "numpy": ("openblas", True),
    "pandas": ("hashtable", False),
    "pyarrow": ("libarrow", False),
    "polars": ("polars", False),
    "torch": ("libtorch_cpu", True),
    "grpcio": ("cygrpc", False),
    "uvloop": ("loop.cpython", False),
    "psycopg": ("libpq", False),
    "cryptography": ("_rust", True),
    "lxml": ("etree", False),
    "orjson": ("orjson", False),
    "pydantic_core": ("_pydantic_core", False),
}


def profile_of(tmp_path, *command):
    with started(*command) as process:
        record_running(tmp_path / "x.data", process.pid, SECONDS, hz=1999)
    return folded(tmp_path / "x.data", "--threads")


def in_python_thread(stack):
    """A thread that is starting or ending is in libc alone, and rightly has no Python frames."""
    is_bare = all("(libc.so" in frame or frame.endswith("_[k]") for frame in stack[1:])
    return not is_bare and any(name in stack[0] for name in ("MainThread", "Thread-", "ThreadPoolExecutor"))


def has_python_root(stack):
    """The script's own frames on the main thread, and threading's on another."""
    root = (
        ["<module>", "work"] if "MainThread" in stack[0] else ["Thread._bootstrap", "Thread._bootstrap_inner"]
    )
    return functions(stack)[:2] == root


@pytest.mark.parametrize("library", LIBRARIES)
def test_python_and_native_stacks(wheels_python, tmp_path, library):
    file, lacks_cfi = LIBRARIES[library]
    profile = profile_of(tmp_path, wheels_python, HERE / "libraries.py", library)
    python = profile.where(in_python_thread)
    shares = (
        python.where(has_python_root).total / python.total,
        profile.where(is_whole).total / profile.total,
    )
    print(f"\n{library}: {profile.total} samples, {shares[0]:.2%} with Python, {shares[1]:.2%} whole")

    python.where(is_whole).expect_always(has_python_root)
    python.expect_share(has_python_root, 0.999)
    assert python.where(lambda stack: any(file in frame and ".so" in frame for frame in stack)).total
    if not lacks_cfi:
        profile.where(lambda stack: TABLE_NOT_READY not in stack).expect_share(is_whole, 0.99)


def test_a_nuitka_program_has_its_functions_in_order_and_no_made_up_lines(wheels_python, tmp_path):
    command = [
        wheels_python,
        "-m",
        "nuitka",
        "--lto=no",
        "--disable-cache=all",
        "--quiet",
        HERE / "compiled.py",
    ]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"CCFLAGS": "-O0"}, check=True)
    profile = profile_of(tmp_path, tmp_path / "compiled.bin")
    order = ["<module>", "work", "rank", "nlargest", "weigh", "weigh.<locals>.<genexpr>"]
    shares = (profile.through("work").total / profile.total, profile.where(is_whole).total / profile.total)
    print(f"\nNuitka: {profile.total} samples, {shares[0]:.2%} with Python, {shares[1]:.2%} whole")

    profile.expect_share(lambda stack: names(stack)[1:3] == order[:2], 0.999)
    profile.through(order[-1]).expect_exact(lambda stack: only(stack, order) == order, marked=0.01)
    profile.expect_always(lambda stack: not {"<module>", "work", "rank", "weigh"} & set(functions(stack)))
    profile.through("weigh").expect_always(lambda stack: functions(stack) == ["nlargest"])
