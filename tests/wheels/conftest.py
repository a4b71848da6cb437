"""The venv of PyPI's builds that tests/env/wheels makes."""

import pytest
from support.interpreters import CACHE, missing


@pytest.fixture(scope="session")
def wheels_python():
    venv = CACHE / "python/wheels"
    if not (venv / ".provisioned").exists():
        missing(f"{venv} is not there: run tests/env/provision wheels")
    return venv / "bin/python"
