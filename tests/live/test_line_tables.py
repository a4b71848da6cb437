"""Our decoders against each Python's own, at every instruction of its standard library."""

import platform
import re
import subprocess
from pathlib import Path

import pytest
from support import interpreters
from support.product import ROOT, WORKLOADS

ARCH = platform.machine().replace("aarch64", "arm64")
# Builds of one version share their compiler.
BUILDS = {
    name.partition("-")[2]: name
    for name in interpreters.EXPECTED
    if re.fullmatch(r"(pyenv|conda)-[\d.]+", name)
}

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def checker(tmp_path_factory: pytest.TempPathFactory) -> Path:
    program = tmp_path_factory.mktemp("lines") / "check_lines"
    sources = [
        "tests/live/check_lines.c",
        "user/python/line_table.c",
        "user/base/memory.c",
        "user/base/vec.c",
    ]
    subprocess.run(
        ["gcc", "-O2", "-D_GNU_SOURCE", "-Iuser", "-I.", "-o", program, *sources], cwd=ROOT, check=True
    )
    return program


@pytest.mark.parametrize("version", BUILDS)
def test_every_instruction_has_its_line(version: str, checker: Path) -> None:
    python = interpreters.require(BUILDS[version])
    line_format = re.search(r"line_format ?= ?(\d)", (ROOT / f"offsets/{ARCH}/{version}.inc").read_text())[1]
    command = [python.executable, "-BEs", WORKLOADS / "dump_lines.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as dump:
        check = subprocess.run([checker, line_format], stdin=dump.stdout, capture_output=True, text=True)
    assert check.returncode == 0, check.stdout
    assert dump.returncode == 0
    assert int(check.stdout) > 300_000
