"""Each format, read by the program that it is for."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
from formats.planted import HOSTILE, PYEBPF, export, folded, run
from support.browser import NODE_MODULES, Browser
from support.capture import INLINED, LIBZ, MS, Capture, Frame, Kind, Object, Process, Thread, native, py
from support.interpreters import require_tool
from support.tmux import Terminal

SVG = "{http://www.w3.org/2000/svg}"


def pprof(path: Path, *options: str) -> str:
    done = subprocess.run(
        [require_tool("go"), "tool", "pprof", *options, path], capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def pprof_top(path: Path, *options: str) -> dict[str, tuple[int, int]]:
    """Each function's flat and cumulative value."""
    text = pprof(path, "-top", "-nodefraction=0", *options)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)$", text, re.MULTILINE)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


@pytest.mark.full
def test_pprof(shop: Path) -> None:
    path = export(shop, "x.pb.gz")
    top = pprof_top(path, "-sample_index=samples")
    assert sum(flat for flat, _ in top.values()) == 1000
    assert (top["<module>"], top["Page.render"], top["deflate"]) == ((0, 700), (0, 500), (330, 330))
    assert pprof_top(path, "-lines", "-unit=ms")["Page.render /srv/app.py:23"] == (0, 2000)
    assert pprof_top(path, "-unit=ms", "-tagfocus=thread=worker")["deflate"] == (1800, 1800)
    assert pprof_top(path, "-unit=ms", "-tagfocus=process=celery")["task"] == (0, 1200)
    raw = pprof(path, "-raw")
    assert f"{LIBZ.path!s} {LIBZ.build_id}" in raw and "pid:[200]" in raw and "Period: 10000000" in raw


@pytest.mark.full
def test_pprof_in_a_timed_mode(waiting: Path) -> None:
    path = export(waiting, "x.pprof")
    assert pprof_top(path, "-unit=ms", "-sample_index=wall")["<module>"] == (0, 10_000)
    assert pprof_top(path, "-unit=ms", "-tagfocus=state=runnable")["crunch"] == (0, 1000)


@pytest.mark.full
def test_pprof_knows_inlined_frames(tmp_path: Path) -> None:
    inner = Frame(Kind.NATIVE, "inner", "z.c", 7, 0, LIBZ, 0x1000, INLINED)
    path = Capture().add([native("outer"), inner], 3).write(tmp_path / "x.data")
    assert pprof_top(export(path, "x.pprof"), "-sample_index=samples") == {
        "inner (inline)": (3, 3),
        "outer": (0, 3),
    }


def test_pprof_is_not_written_to_a_terminal(shop: Path, terminal: Terminal) -> None:
    terminal.run(f"{PYEBPF} export {shop.name} -f pprof")
    terminal.wait_for("pprof is binary.*name a file with -o")


def speedscope(browser: Browser, path: Path) -> dict[str, list[tuple[list[str], float]]]:
    """Each profile's stacks and weights in order, as speedscope saves them after importing the file."""
    browser("open", (NODE_MODULES / "speedscope/dist/release/index.html").as_uri())
    browser("setInputFiles", "#file", str(path))
    browser("waitForFunction", "document.title.includes(' - speedscope')")
    saved = json.loads(browser("download", "Control+s"))
    profiles: dict[str, list[tuple[list[str], float]]] = {}
    for profile in saved["profiles"]:
        stack: list[str] = []
        spans = profiles[profile["name"]] = []
        time = profile["startValue"]
        for event in profile["events"]:
            if stack and event["at"] > time:
                spans.append((list(stack), event["at"] - time))
            time = event["at"]
            if event["type"] == "O":
                stack.append(saved["shared"]["frames"][event["frame"]]["name"])
            else:
                stack.pop()
    return profiles


def test_speedscope(browser: Browser, shop: Path) -> None:
    profiles = speedscope(browser, export(shop, "x.speedscope.json"))
    assert {
        name: [(stack[-1], weight / MS) for stack, weight in spans] for name, spans in profiles.items()
    } == {
        "python3 app.py: MainThread (100/100)": [
            ("_PyEval_EvalFrameDefault", 3000),
            ("deflate", 1500),
            ("vfs_write_[k]", 500),
            ("memcpy", 2000),
        ],
        "python3 app.py: Thread-1 (worker) (100/101)": [("deflate", 1800)],
        "celery tasks.py: celery (200/200)": [("_PyEval_EvalFrameDefault", 1200)],
    }


def test_speedscope_in_a_timed_mode(browser: Browser, waiting: Path) -> None:
    [spans] = speedscope(browser, export(waiting, "x.speedscope.json", "--frames", "python")).values()
    assert [(stack[-1], weight / MS) for stack, weight in spans] == [
        ("[sleeping]", 5000),
        ("[runnable]", 1000),
        ("crunch:2", 4000),
    ]


def test_speedscope_reads_every_sample_of_perf_script(browser: Browser, tmp_path: Path) -> None:
    capture = Capture()
    library = Object("/opt/my app (v2)/lib x.so (deleted)")
    names = ["Thread-1 (worke", "worker 3", "x", " padded ", *HOSTILE]
    for tid, name in enumerate(names, 500):
        for i in range(5):  # Each has its own stack, or speedscope would join them.
            leaf = native("(anonymous namespace)::operator->(int)", library)
            capture.add(
                [py(f"f{i}", file="/opt/my app (v2)/a b.py"), py(name), leaf],
                thread=Thread(Process(500), tid, name),
            )
    profiles = speedscope(browser, export(capture.write(tmp_path / "x.data"), "x.linux-perf.txt"))
    assert len(profiles) == len(names)
    for spans in profiles.values():
        assert [stack[0] for stack, _ in spans] == [f"py::f{i}:/opt/my app [v2]/a b.py:2" for i in range(5)]
        assert {len(stack) for stack, _ in spans} == {3}


def svg_boxes(path: Path) -> list[tuple[str, float]]:
    groups = ElementTree.parse(path).iter(f"{SVG}g")
    return [(group[0].text or "", float(group[1].attrib["width"])) for group in groups]


def test_svg(shop: Path, waiting: Path) -> None:
    widths = dict(svg_boxes(export(shop, "x.svg")))
    whole = widths["all (1,000 samples, 100.00%)"]
    assert widths["Page.render (/srv/app.py) (500 samples, 50.00%)"] == pytest.approx(whole / 2, abs=1)
    assert "[process 200 celery tasks.py in c0ffeec0ffee] (120 samples, 12.00%)" in widths
    assert "Page.render (/srv/app.py:23) (200 samples, 20.00%)" in dict(
        svg_boxes(export(shop, "x.svg", "--granularity", "line"))
    )
    assert "[sleeping] (5.00 s, 50.00%)" in dict(svg_boxes(export(waiting, "x.svg")))


def firefox_leaves(path: Path) -> Counter[tuple[str, str]]:
    """The weight of each leaf's name and category. Its importer is in no package; this reads the tables."""
    profile: dict[str, Any] = json.loads(path.read_text("utf-8"))
    shared = profile["shared"]
    for table in (table for table in shared.values() if isinstance(table, dict)):
        assert {len(column) for column in table.values() if isinstance(column, list)} == {table["length"]}
    assert all(prefix is None or prefix < i for i, prefix in enumerate(shared["stackTable"]["prefix"]))
    leaves: Counter[tuple[str, str]] = Counter()
    for samples in (thread["samples"] for thread in profile["threads"]):
        assert samples["time"] == sorted(samples["time"])
        for stack, weight in zip(samples["stack"], samples["weight"] or [1] * samples["length"], strict=True):
            frame = shared["stackTable"]["frame"][stack]
            name = shared["stringArray"][shared["funcTable"]["name"][shared["frameTable"]["func"][frame]]]
            leaves[name, profile["meta"]["categories"][shared["frameTable"]["category"][frame]]["name"]] += (
                weight
            )
    return leaves


def test_firefox(shop: Path, waiting: Path) -> None:
    leaves = firefox_leaves(export(shop, "x.firefox.json"))
    assert (leaves.total(), leaves["deflate", "Native"], leaves["vfs_write", "Kernel"]) == (1000, 330, 50)
    assert firefox_leaves(export(waiting, "x.firefox.json", "--frames", "python")) == {
        ("[sleeping]", "Other"): 5000,
        ("[runnable]", "Other"): 1000,
        ("crunch", "Python"): 4000,
    }


def test_hostile_names_stay_text_and_change_no_total(browser: Browser, hostile: Path) -> None:
    names = set(HOSTILE.values())

    stacks = folded(hostile)
    assert list(stacks.values()) == [10] * len(names) and {stack.count(";") for stack in stacks} == {3}
    assert run("script", hostile).stdout.count("\n") == len(names) * 10 * 5

    assert pprof_top(export(hostile, "x.pprof"), "-sample_index=samples") == dict.fromkeys(names, (10, 10))
    assert firefox_leaves(export(hostile, "x.firefox.json")) == {(name, "Kernel"): 10 for name in names}

    spans = [span for [span] in speedscope(browser, export(hostile, "x.speedscope.json")).values()]
    assert {stack[1]: weight for stack, weight in spans} == dict.fromkeys(names, 100 * MS)

    picture = export(hostile, "x.svg")
    assert {f"{name}_[k] (10 samples, 11.11%)" for name in names} <= dict(svg_boxes(picture)).keys()
    assert {node.tag for node in ElementTree.parse(picture).iter()} == {
        SVG + tag for tag in ("svg", "g", "title", "rect", "text")
    }
