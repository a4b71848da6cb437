"""One wall capture, read in each mode, against recordings made in those modes at the same time."""

import json
import subprocess

import pytest
from support.interpreters import require
from support.product import PYEBPF, WORKLOADS, run, started

FUNCTIONS = {
    "cpu": ["heavy", "light"],
    "off-cpu": ["long_nap", "short_nap", "poll"],
    "gil-wait": ["heavy", "light"],
}


@pytest.mark.statistical
@pytest.mark.parametrize("name", ["debian", "conda-3.13"])
def test_each_view_agrees_with_its_own_recording(name, tmp_path):
    with started(require(name).executable, WORKLOADS / "every_state.py") as child:
        command = [PYEBPF, "record", "-p", str(child.pid), "-F", "499", "-d", "4", "--mode"]
        recorders = [
            subprocess.Popen([*command, mode, "-o", tmp_path / mode]) for mode in ("wall", *FUNCTIONS)
        ]
        assert not any([recorder.wait() for recorder in recorders])

    def read(capture, *options):
        return json.loads(run("report", tmp_path / capture, "--json", *options).stdout)

    reports = [read(mode) for mode in ("wall", *FUNCTIONS)]
    began = max(report["start_ns"] for report in reports)
    ended = min(report["start_ns"] + report["duration_ns"] for report in reports)

    def common_part(capture, *options):
        start = read(capture)["start_ns"]
        return read(capture, "--time", f"{(began - start) / 1e9:.6f},{(ended - start) / 1e9:.6f}", *options)

    # About four standard deviations of the difference between two shares.
    noise = 3 / read("cpu")["samples"] ** 0.5
    for mode, functions in FUNCTIONS.items():
        view, own = common_part("wall", "--mode", mode), common_part(mode)
        assert (view["mode"], view["unit"]) == (own["mode"], own["unit"])
        assert view["time_ns"] == pytest.approx(own["time_ns"], rel=noise), mode
        totals = [{row["name"]: row["total"] for row in report["functions"]} for report in (view, own)]
        for function in functions:
            assert totals[0][function] == pytest.approx(totals[1][function], abs=noise * own["total"]), (
                function
            )
