"""The rule for retries: only statistical tests get any, and never after a wrong stack."""

import pytest
from support.product import WrongStack


def pytest_configure(config):
    config.option.only_rerun = [rf"^(?![\w.]*\b{WrongStack.__name__}:)"]


def pytest_collection_modifyitems(config, items):
    if not config.pluginmanager.hasplugin("rerunfailures"):
        return
    for item in items:
        if item.get_closest_marker("statistical"):
            # A guest has only one more boot to give.
            item.add_marker(pytest.mark.flaky(reruns=1 if "boots" in item.fixturenames else 2))
