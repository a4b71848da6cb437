"""For pytest: every test pays for a fixture that copies far more than it needs."""

import copy

import pytest

LEDGER = [{"id": i, "entries": list(range(20))} for i in range(1000)]


@pytest.fixture
def account():
    ledger = copy.deepcopy(LEDGER)  # guilty
    return ledger[0]


@pytest.mark.parametrize("amount", range(60))
def test_deposit(account, amount):
    account["entries"].append(amount)
    assert sum(account["entries"]) == 190 + amount
