"""The venv of PyPI's builds that tests/env/wheels makes, servers that run in it, and a database."""

import contextlib
import os
from pathlib import Path

import pytest
from support import resident
from support.database import postgres_running
from support.interpreters import CACHE, missing, require
from support.load import free_port, is_listening
from support.product import WORKLOADS, until
from support.rough import family

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def wheels_python():
    venv = CACHE / "python/wheels"
    if not (venv / ".provisioned").exists():
        missing(f"{venv} is not there: run tests/env/provision wheels")
    resident.keep(venv / "bin/python")
    return venv / "bin/python"


@pytest.fixture(scope="module")
def postgres():
    with postgres_running() as directory:
        yield directory


@pytest.fixture
def launch(wheels_python, tmp_path):
    """Starts `python -m COMMAND`. Another interpreter borrows the packages that are pure Python."""

    @contextlib.contextmanager
    def start(command, name=None, **variables):
        packages = wheels_python.parents[1].glob("lib/*/site-packages")
        path = ":".join(map(str, (HERE, WORKLOADS, *(packages if name else ()))))
        env = {"PATH": os.defpath, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1", "HOME": str(tmp_path)}
        python = require(name).executable if name else wheels_python
        port = free_port()
        words = f"echo; exec {python} -m {command.replace('{port}', str(port))} >log 2>&1"
        with family("sh", "-c", words, cwd=tmp_path, env=env | variables) as child:
            child.port, child.env = port, env | variables
            if "{port}" in command:
                until(lambda: is_listening(port) or child.poll() is not None, "the server")
                assert child.poll() is None, (tmp_path / "log").read_text()
            yield child

    return start
