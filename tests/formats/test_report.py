import os
import re
import unicodedata
from pathlib import Path
from typing import Any

import pytest
from formats import planted
from formats.planted import EVAL, HOSTILE, PYEBPF, as_json, run
from support.capture import MS, STARTED, Capture, Mode, Process, State, Thread, kernel, marker, py
from support.tmux import Terminal


def rows(text: str, heading: str = "") -> list[list[str]]:
    """The cells of the table under a heading."""
    lines = text[text.index(heading) :].split("\n\n")[0].splitlines()[2:]
    return [re.split(r"  +", line.strip()) for line in lines]


def functions(report: Any, key: str = "functions") -> dict[str, Any]:
    return {function["name"]: function for function in report[key]}


def test_the_default_report(shop: Path) -> None:
    text = run("report", shop, "--table", "all").stdout
    assert "10.0 s of CPU time (1.00 cores) in 1,000 samples; GIL held up to 50% of the time" in text
    assert "Interpreter 62.0%, native 33.0%, kernel 5.0%" in text
    assert rows(text, "Processes")[0] == [
        "88.0%",
        "8.80 s",
        "88.0%",
        "50.0%",
        "100",
        "3.13.1",
        "python3 app.py",
    ]
    assert rows(text, "Python functions")[:2] == [
        ["50.0%", "5.00 s", "50.0%", "30.0%", "15.0%", "5.0%", "Page.render", "/srv/app.py:22"],
        ["20.0%", "2.00 s", "20.0%", "20.0%", "-", "-", "parse", "/srv/app.py:32"],
    ]
    assert rows(text, "Native and kernel")[1] == ["33.0%", "3.30 s", "33.0%", "deflate", "libz.so.1", "pack"]
    assert [row[:2] for row in rows(text, "Python call tree")[:4]] == [
        ["70.0%", "+ <module app>"],
        ["70.0%", "handle"],
        ["50.0%", "+ Page.render"],
        ["20.0%", "+ parse"],
    ]


def test_json_has_exact_totals(shop: Path) -> None:
    report = as_json("report", shop)
    found = functions(report)
    assert (report["unit"], report["total"], report["time_ns"]) == ("samples", 1000, 10**10)
    assert sum(function["self"] for function in found.values() if function["kind"] == "python") == 1000
    assert (found["parse"]["total"], found["handle"]["self"], found["handle"]["total"]) == (200, 0, 700)
    assert [(line["line"], line["self"]) for line in found["Page.render"]["lines"]] == [(22, 300), (23, 200)]
    assert [(process["pid"], process["gil_share"]) for process in report["processes"]] == [
        (100, 0.5),
        (200, 0.12),
    ]


def test_lines_sorting_and_threads(shop: Path) -> None:
    by_line = rows(run("report", shop, "--lines", "--table", "functions").stdout, "Python functions")
    assert (by_line[0][0], by_line[0][-1]) == ("30.0%", "/srv/app.py:22")
    by_total = rows(run("report", shop, "--sort", "total", "-n", 2).stdout, "Python functions")
    assert {row[-2] for row in by_total[:2]} == {"<module app>", "handle"} and "4 more" in by_total[2][0]
    assert rows(run("report", shop, "--threads").stdout, "Threads")[1][-1] == "Thread-1 (worker)"


def test_callers(shop: Path) -> None:
    assert rows(run("report", shop, "--callers", "deflate").stdout)[:3] == [
        ["54.5%", "+ pack", "/srv/app.py:41"],
        ["45.5%", "+ Page.render", "/srv/app.py:23"],
        ["45.5%", "handle", "/srv/app.py:12"],
    ]
    [parse] = as_json("report", shop, "--callers", "app.py:parse")["functions"]
    assert [(caller["name"], caller["line"], caller["total"]) for caller in parse["callers"]] == [
        ("handle", 11, 200)
    ]
    assert "no function like 'absent'" in run("report", shop, "--callers", "absent", status=1).stderr


def test_annotate(shop: Path, tmp_path: Path) -> None:
    assert "Cannot read /srv/app.py" in run("report", shop, "--annotate", "render").stdout
    (tmp_path / "app.py").write_text("\n" * 19 + "def render():\n\tquiet\n\thot\n\twarm \x1b[2J\n")
    assert rows(run("report", shop, "--annotate", "render", "--source-dir", tmp_path).stdout) == [
        ["20", "def render():"],
        ["21", "quiet"],
        ["30.0%", "30.0%", "22", "hot"],
        ["20.0%", "20.0%", "23", r"warm \x1b[2J"],
    ]


def test_annotate_distrusts_the_recorded_path(tmp_path: Path) -> None:
    os.mkfifo(fifo := tmp_path / "fifo")
    (edited := tmp_path / "edited.py").write_text("def g():\n    pass\n")
    path = Capture().add([py("f", file=str(fifo)), py("g", file=str(edited))]).write(tmp_path / "x.data")
    assert "not a source file" in run("report", path, "--annotate", "f", timeout=30).stdout
    assert "has changed since" in run("report", path, "--annotate", "g").stdout
    os.utime(edited, ns=(STARTED, STARTED))
    assert "has changed since" not in run("report", path, "--annotate", "g").stdout


def test_wall_mode_keeps_the_states_apart(waiting: Path) -> None:
    text = run("report", waiting, "--table", "all").stdout
    assert "10.0 s of wall time in 1 thread; GIL held 40% of the time" in text and "sample" not in text
    assert (
        "Running 40.0% (interpreter 40.0%, native 0.0%, kernel 0.0%), runnable 10.0%, sleeping 50.0%" in text
    )
    found = functions(as_json("report", waiting))
    assert (found["do_nanosleep"]["self"], found["__schedule"]["self"]) == (5000 * MS, 0)
    assert (found["crunch"]["split"]["runnable"], found["crunch"]["split"]["interpreter"]) == (
        1000 * MS,
        4000 * MS,
    )


def test_gil_wait_ranks_the_holders(contended: Path) -> None:
    text = run("report", contended, "--table", "all").stdout
    assert [(row[1], row[-2]) for row in rows(text, "Python functions that held")] == [
        ("900 ms", "hog"),
        ("100 ms", "tidy"),
    ]
    assert [(row[1], row[-2]) for row in rows(text, "Python functions that waited")] == [("1.00 s", "waker")]
    assert "waker" not in functions(as_json("report", contended))


def test_a_holder_that_is_off_the_cpu_is_not_kernel_time(tmp_path: Path) -> None:
    capture = Capture(Mode.GIL_WAIT)
    for ms, names in ((1, "vfs_read"), (2, "vfs_read __schedule"), (4, "irqentry_exit schedule __schedule")):
        stack = [py("waker"), marker("[GIL held by]"), py("hog"), *map(kernel, names.split())]
        capture.add(stack, weight=ms * MS, state=State.GIL_WAIT)
    split = as_json("report", capture.write(tmp_path / "x.data"))["split"]
    assert (split["kernel"], split["sleeping"], split["runnable"]) == (MS, 2 * MS, 4 * MS)


def test_the_header_says_what_went_wrong(tmp_path: Path) -> None:
    capture = Capture().add([py("f"), marker("[gc]"), EVAL], 90)
    for name, amount in {"lost": 10, "throttled": 2, "cut.depth": 6, "cut.no-table": 3}.items():
        capture.count(name, amount)
    text = run("report", capture.write(tmp_path / "x.data"), "--table", "all").stdout
    assert "10 samples lost (10.0%)" in text and "throttled 2 times" in text
    assert "9 stacks cut short (10.0%): depth 6, no-table 3" in text and "garbage collection 100.0%" in text
    assert "--ring-size" not in text


def test_missing_tables_have_a_remedy(tmp_path: Path) -> None:
    capture = Capture().add([py("f"), EVAL], 100)
    capture.count("cut.table_not_ready", 5)
    assert "a larger --ring-size" in run("report", capture.write(tmp_path / "x.data")).stdout


def test_an_empty_report_says_why(shop: Path, tmp_path: Path) -> None:
    assert "--mode wall" in run("report", Capture().write(tmp_path / "idle.data")).stdout
    assert "No sample passes the filters" in run("report", shop, "--pid", 7).stdout


@pytest.mark.parametrize("width", [20, 60, 80])
def test_lines_fit_the_width(tmp_path: Path, width: int) -> None:
    path = planted.hostile().add([py("計" * 90, file="/長" * 90)], 50).write(tmp_path / "x.data")
    for command in (["report", path], ["diff", path, path]):
        lines = run(*command, env={"COLUMNS": str(width)}).stdout.splitlines()
        assert (
            width - 1
            <= max(sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) for line in lines)
            <= width
        )


def test_colour_is_for_terminals_that_want_it(shop: Path, terminal: Terminal) -> None:
    for number, (command, coloured) in enumerate(
        {"{}": True, "NO_COLOR=1 {}": False, "{} | cat": False}.items()
    ):
        terminal.run(
            "clear; " + command.format(f"{PYEBPF} report {shop.name} -n 2") + f"; echo end $(({number}))"
        )
        assert ("\x1b[" in terminal.wait_for(f"end {number}", colours=True)) == coloured


def test_hostile_names(hostile: Path) -> None:
    for command in (
        ["report"],
        ["report", "--threads", "--lines"],
        ["report", "--callers", "title"],
        ["diff", hostile, "-n", 0],
    ):
        text = run(*command, hostile).stdout
        assert text.replace("\n", "").isprintable() and r"\x1b]0;title\x07" in text
    found = as_json("report", hostile)["functions"]
    assert {f["name"]: f["self"] for f in found if f["kind"] == "python"} == dict.fromkeys(
        HOSTILE.values(), 10
    )
    assert {f["name"] for f in as_json("diff", hostile, hostile)["functions"]} == set(HOSTILE.values())


def test_the_title_names_no_version_if_the_processes_differ(tmp_path: Path) -> None:
    capture = Capture().add([py("work")]).add([py("work")], thread=Thread(Process(7, python="3.9.2"), 7))
    assert run("report", capture.write(tmp_path / "x.data")).stdout.startswith("python3 app.py (2 processes)")
