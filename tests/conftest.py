"""Statistical tests have the machine to themselves. Only they are retried, and never after a wrong stack."""

import fcntl

import pytest
from support.product import WrongStack


def pytest_configure(config):
    config.option.only_rerun = [rf"^(?![\w.]*\b{WrongStack.__name__}:)"]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    with open(__file__) as lock:
        if hasattr(item.config, "workerinput"):
            fcntl.flock(lock, fcntl.LOCK_EX if item.get_closest_marker("statistical") else fcntl.LOCK_SH)
        yield


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        # Otherwise each would keep a worker waiting for the other's test to end.
        items.sort(key=lambda item: bool(item.get_closest_marker("statistical")))
    if not config.pluginmanager.hasplugin("rerunfailures"):
        return
    for item in items:
        if item.get_closest_marker("statistical"):
            # A guest has only one more boot to give.
            item.add_marker(pytest.mark.flaky(reruns=1 if "boots" in item.fixturenames else 2))
