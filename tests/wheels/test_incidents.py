"""`why` on real services. tests/bench/incidents.py gives the same scores from many more runs."""

import pytest
from support.incidents import HEALTHY, INCIDENTS, ask_why, is_solved, staged


def test_the_first_finding_names_the_cause(wheels_python, postgres, tmp_path_factory):
    """Every other incident has a busy neighbour."""
    missed = {}
    for number, (name, scene) in enumerate(INCIDENTS.items()):
        directory = tmp_path_factory.mktemp(name)
        with staged(scene, directory, postgres, neighbours=number % 2) as service:
            findings = ask_why(service.pid, directory, "-d", 4)
        if not is_solved(name, findings):
            missed[name] = findings
    assert len(missed) <= len(INCIDENTS) / 10, missed


@pytest.mark.parametrize("name", [name for name in HEALTHY if name.endswith("heavy")])
def test_being_busy_is_no_finding(name, wheels_python, postgres, tmp_path):
    with staged(HEALTHY[name], tmp_path, postgres) as service:
        assert ask_why(service.pid, tmp_path, "-d", 4) == []
