"""One wall capture, read in each mode, against recordings made in those modes at the same time."""

import json
import re
import subprocess

import pytest
from support.interpreters import require
from support.product import PYEBPF, WORKLOADS, record, run, started

FUNCTIONS = {
    "cpu": ["heavy", "light"],
    "off-cpu": ["long_nap", "short_nap", "poll"],
    "gil-wait": ["heavy", "light"],
}


@pytest.mark.parametrize("name", ["debian", "conda-3.13"])
@pytest.mark.full
def test_each_view_agrees_with_its_own_recording(name, tmp_path):
    # Of many brief waits, each recorder would walk its own few. Waits of 60 ms are all walked.
    with started(require(name).executable, WORKLOADS / "every_state.py", 12) as child:
        command = [PYEBPF, "record", "-p", str(child.pid), "-F", "499", "-d", "10", "--mode"]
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

    # A wait for the GIL lands whole on one tick of its holder, so waits of unequal length are the draws.
    waits = [
        int(weight)
        for weight in re.findall(r"(?m)(\d+) gil-wait: *$", run("script", tmp_path / "gil-wait").stdout)
    ]
    draws = {"gil-wait": sum(waits) ** 2 / sum(weight**2 for weight in waits)}
    for mode, functions in FUNCTIONS.items():
        # About four standard deviations of the difference between two shares.
        noise = 3 / draws.get(mode, read("cpu")["samples"]) ** 0.5
        view, own = common_part("wall", "--mode", mode), common_part(mode)
        assert (view["mode"], view["unit"]) == (own["mode"], own["unit"])
        assert view["time_ns"] == pytest.approx(own["time_ns"], rel=noise), mode
        totals = [{row["name"]: row["total"] for row in report["functions"]} for report in (view, own)]
        for function in functions:
            assert totals[0][function] == pytest.approx(totals[1][function], abs=noise * own["total"]), (
                function
            )


def summary_rows(text):
    block = re.search(r"(?m)^  (?:hottest functions|by bytes first touched).*:\n((?:   .*\n)+)", text)[1]
    return re.findall(r"([\d.]+%)  (\w[^\s,]*|<module)", block)


@pytest.mark.parametrize(
    ("workload", "flags"),
    [
        (["every_state.py"], []),
        (["every_state.py"], ["--mode", "wall", "--wakers"]),
        (["every_state.py"], ["--mode", "off-cpu"]),
        (["awaits.py", 1, 0.02], ["--mode", "wall", "--async"]),
        (["awaits.py", 1, 0.02], ["-e", "page-faults"]),
    ],
)
@pytest.mark.full
def test_the_summary_has_reports_rows(workload, flags, capture):
    script, *arguments = workload
    command = (require("debian").executable, WORKLOADS / script, *arguments)
    if arguments:
        done = record(capture, *command, hz=499, flags=flags)
    else:
        with started(*command) as child:
            done = run("record", "-p", child.pid, "-o", capture, "-d", 1, *flags)
    titles, *lines = re.search(r"(?ms)^My code[^\n]*\n(.*?)\n\n", run("report", capture, "-n", 0).stdout)[
        1
    ].splitlines()
    rows = {(line.split()[0], line[titles.index("FUNCTION") :].split(" ")[0]) for line in lines}
    assert summary_rows(done.stderr) and set(summary_rows(done.stderr)) <= rows
    assert summary_rows(done.stderr)[0][0] == lines[0].split()[0]


@pytest.mark.full
def test_diff_knows_why_a_recording_ended(tmp_path):
    command = (require("debian").executable, WORKLOADS / "busy.py", "working")
    for name, flags, seconds in (("short", ["-d", 0.3], 1), ("long", ["-d", 0.8], 1), ("whole", [], 0.47)):
        record(tmp_path / name, *command, seconds, hz=999, flags=flags)

    def compare(*names):
        return json.loads(run("diff", "--json", *(tmp_path / name for name in names)).stdout)

    cut = compare("short", "long")
    assert not cut["whole_runs"]
    assert cut["overall_scale"] == pytest.approx(
        cut["before"]["duration_ns"] / cut["after"]["duration_ns"], rel=1e-3
    )
    assert compare("whole", "whole")["whole_runs"] and not compare("whole", "long")["whole_runs"]
