"""What only the full suite runs, and the few tests that are retried, though never after a wrong stack."""

import os

import pytest

# So that a failed assertion in a helper shows its values.
pytest.register_assert_rewrite("support")

from support import resident
from support.interpreters import DEBIAN, EXPECTED
from support.product import PLAIN_PYEBPF, PYEBPF, WrongStack
from support.sampling import Moves, Steal


def pytest_configure(config):
    # The scheduler shares the CPUs among sessions first. In one session, a recorder's high priority or a
    # storm of threads would starve the test that runs beside it.
    if hasattr(config, "workerinput"):
        os.setsid()
    config.option.only_rerun = [rf"^(?![\w.]*\b{WrongStack.__name__}:)"]


def pytest_runtest_setup():
    Steal.restart()
    Moves.restart()


def names_another_interpreter(item) -> bool:
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return any(isinstance(value, str) and value in EXPECTED and value not in DEBIAN for value in values)


# Before -m looks at the markers.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if names_another_interpreter(item) or {"browser", "page"} & set(item.fixturenames):
            item.add_marker(pytest.mark.full)
        if item.get_closest_marker("statistical") and config.pluginmanager.hasplugin("rerunfailures"):
            # A guest has only one more boot to give.
            item.add_marker(pytest.mark.flaky(reruns=1 if "boots" in item.fixturenames else 2))


@pytest.fixture(autouse=True, scope="session")
def _resident_product():
    for program in filter(os.path.exists, (PYEBPF, PLAIN_PYEBPF)):
        resident.keep(program)


@pytest.fixture
def capture(tmp_path):
    return tmp_path / "test.data"
