"""The interpreters and outside tools that the tests run, and what happens when one is missing."""

import functools
import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import pytest
from support import resident

CACHE = Path(os.environ.get("PYEBPF_CACHE") or "/var/cache/pyebpf-dev")

_PYENV = ("2.7", "3.6", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13")
_CONDA = ("3.4", "3.5", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")
DEBIAN = {"debian": "python3", "debian-dbg": "python3-dbg"}

EXPECTED: tuple[str, ...] = (
    *(f"pyenv-{version}" for version in _PYENV),
    *DEBIAN,
    *(f"conda-{version}" for version in _CONDA),
    "musl-3.11",
)

# Runs on every interpreter, back to 2.7.
_DESCRIBE = """
import json, sys, sysconfig
names = "Py_GIL_DISABLED Py_DEBUG LIBDIR LIBPL LIBRARY LDVERSION VERSION".split()
facts = dict(zip(names, sysconfig.get_config_vars(*names)))
facts["version"] = sys.version_info[:3]
facts["includes"] = [sysconfig.get_path("include"), sysconfig.get_path("platinclude")]
print(json.dumps(facts))
"""


@dataclass(frozen=True)
class Interpreter:
    name: str
    executable: Path
    version: tuple[int, int, int]
    free_threaded: bool
    debug: bool
    include_dirs: tuple[Path, ...]
    # For embedding. The executable need not use it: Debian's and most of conda's link Python statically.
    shared_libpython: Path | None
    static_libpython: Path | None
    cc: str  # compiles extensions that this interpreter can load

    def __str__(self) -> str:
        return self.name


@functools.cache
def find(name: str) -> Interpreter | None:
    """The interpreter with this name in EXPECTED, or None if it is not installed."""
    if name not in EXPECTED:
        raise ValueError(f"{name} is not in the interpreter matrix")
    executable = _locate(name)
    return _describe(name, executable) if executable and executable.exists() else None


def require(name: str) -> Interpreter:
    return find(name) or missing(f"{name} is not installed: {_remedy(name)}")


def require_tool(name: str) -> str:
    """The path of a program on PATH or in the tools environment."""
    path = shutil.which(name) or shutil.which(name, path=CACHE / "tools/bin")
    return path or missing(f"{name} is neither on PATH nor in {CACHE / 'tools/bin'}")


def missing(reason: str) -> NoReturn:
    """Skip the test, except in CI, where a skip would hide a hole in the matrix."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def _locate(name: str) -> Path | None:
    if name in DEBIAN:
        return Path("/usr/bin", DEBIAN[name])
    source, _, version = name.partition("-")
    if source != "pyenv":
        return CACHE / "python" / name / "bin/python3"
    root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    releases = [path for path in root.glob(f"versions/{version}.*") if path.suffix[1:].isdigit()]
    if not releases:
        return None
    return max(releases, key=lambda path: int(path.suffix[1:])) / "bin/python"


def _remedy(name: str) -> str:
    if name in DEBIAN:
        return f"apt-get install {DEBIAN[name]}"
    source, _, version = name.partition("-")
    return f"pyenv install {version}" if source == "pyenv" else f"run tests/env/provision {source}"


def _describe(name: str, executable: Path) -> Interpreter:
    resident.keep(executable)
    facts = json.loads(subprocess.check_output([executable, "-E", "-s", "-c", _DESCRIBE]))
    library = f"libpython{facts['LDVERSION'] or facts['VERSION']}"
    library_dirs = [Path(facts["LIBDIR"]), Path(facts["LIBPL"])]
    own_cc = executable.with_name("cc")
    return Interpreter(
        name=name,
        executable=executable,
        version=tuple(facts["version"]),
        free_threaded=bool(facts["Py_GIL_DISABLED"]),
        debug=bool(facts["Py_DEBUG"]),
        include_dirs=tuple(dict.fromkeys(map(Path, facts["includes"]))),
        shared_libpython=_first_existing(path / f"{library}.so.1.0" for path in library_dirs),
        static_libpython=_first_existing(path / f"{library}.a" for path in library_dirs),
        cc=str(own_cc) if name.startswith("musl") else "gcc",
    )


def _first_existing(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.exists()), None)
