"""-e exceptions and -e mem:ADDRESS, against the numbers that the program is written to have."""

import pytest
from support.heap import lines_marked
from support.interpreters import require
from support.product import WORKLOADS, controlled, report_of, run
from support.rough import family, under

RAISING = WORKLOADS / "raising.py"


def play(capture, child, *flags):
    with controlled(capture, [child.pid], (*flags, "-c", 1)):
        print(file=child.stdin, flush=True)
        assert [child.stdout.readline() for _ in range(2)] == ["done\n"] * 2
    return report_of(capture)


@pytest.mark.parametrize(
    ("name", "conditions"),
    [
        ("debian", ()),
        ("pyenv-3.8", ("deep", "forked", "rivals")),
        ("conda-3.12", ()),
        ("conda-3.14t", ()),
        ("conda-3.15", ("deep", "churn", "stops")),
    ],
    ids=str,
)
def test_each_exception_is_counted_once_with_its_class_and_line(name, conditions, capture):
    with under(conditions, require(name), RAISING) as child:
        report = play(capture, child, "-e", "exceptions")
    rows = {(row["class"], row["line"]): row["count"] for row in report["exceptions"]}
    missed = report["counters"].get("collisions", 0)
    assert report["counters"]["taken"] == sum(rows.values())
    for kind in ("KeyError", "Declined"):
        assert 300 - missed <= rows[kind, *lines_marked(RAISING, kind)] <= 300
    assert " Declined " in run("report", capture).stdout.partition("Exceptions")[2].partition("My code")[0]


def test_a_child_has_python_frames_from_its_first_instruction(capture):
    """The recorder hears of a fork before BPF does, and must not void what BPF then sets up."""
    script = WORKLOADS / "raising_children.py"
    with (
        family(require("debian").executable, script, 400) as child,
        controlled(capture, [child.pid], ("-e", "exceptions", "-c", 1)),
    ):
        print(file=child.stdin, flush=True)
        assert child.stdout.readline() == "done\n"
    report = report_of(capture)
    assert [(row["class"], row["line"], row["count"]) for row in report["exceptions"]] == [
        ("KeyError", *lines_marked(script, "KeyError"), 400 - report["counters"].get("collisions", 0))
    ]


def test_the_writes_to_an_address(capture):
    with family(require("debian").executable, RAISING) as child:
        report = play(capture, child, "-e", f"mem:{int(child.greeting):#x}/8:w")
    (row,) = (row for row in report["mine"]["functions"] if row["charged"])
    assert row["name"] == "write" and row["charged"] >= 50


def test_a_process_without_a_free_register_is_refused(capture):
    with family(require("debian").executable, RAISING) as child:
        four = ",".join(f"mem:{int(child.greeting) + 8 * number:#x}:w" for number in range(4))
        with controlled(capture, [child.pid], ("-e", four)):
            done = run("record", "-p", child.pid, "-e", "exceptions", "-o", f"{capture}2", check=False)
    assert done.returncode == 1 and "none free" in done.stderr


@pytest.mark.parametrize("event", ["mem:0", "mem:0x1001/8:w", "mem:0x1000:r", "mem:0x1000/3", "mem:main"])
def test_a_bad_breakpoint_is_explained(event):
    done = run("record", "-p", 1, "-e", event, check=False)
    assert done.returncode == 2 and "write it as mem:" in done.stderr
