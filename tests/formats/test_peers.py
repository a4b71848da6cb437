"""Files of other profilers, read in their own units."""

import json
import marshal
from pathlib import Path

import pytest
from formats.planted import as_json, export, folded, run
from formats.planted_pprof import pprof
from support.capture import MS, Capture, py

FRAMES = "/srv/app.py:<module>:9;/srv/app.py:"
AUSTIN = f"""# austin: 3.7.0
# interval: 10000
# mode: {{}}

P12;T0:12;{FRAMES}spin:4 {{}}
P12;T0:13;{FRAMES}nap:6 {{}}
P12;T0:12;{FRAMES}spin:4 {{}}

# duration: 604430
"""


def charged(path: Path, *options: object) -> tuple[str, dict[str, int]]:
    report = as_json("report", path, *options)
    return report["unit"], {
        row["name"]: row["charged"] for row in report["mine"]["functions"] if row["charged"]
    }


def written(path: Path, content: str | bytes) -> Path:
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def speedscope(*profiles: dict) -> str:
    frames = [
        {"name": name, "file": "/srv/app.py", "line": 4, "col": None} for name in ("spin", "nap", "<module>")
    ]
    return json.dumps({"profiles": profiles, "shared": {"frames": frames}})


def sampled(unit: str, weights: list[float], samples: object = ([2, 0], [2, 1], [2, 0])) -> dict:
    return {
        "type": "sampled",
        "name": 'Thread 13 "MainThread"',
        "unit": unit,
        "samples": samples,
        "weights": weights,
    }


@pytest.mark.parametrize(
    ("mode", "metrics", "expected"),
    [
        ("wall", (2000, 500, 1000), ("nanoseconds", {"spin": 3 * MS, "nap": MS // 2})),
        ("cpu", (2000, 500, 1000), ("nanoseconds", {"spin": 3 * MS, "nap": MS // 2})),
        ("full", ("2000,0,8", "500,1,0", "1000,0,-8"), ("nanoseconds", {"spin": 3 * MS, "nap": MS // 2})),
        ("memory", (4096, 8192, -4096), ("bytes", {"spin": 4096, "nap": 8192})),
    ],
)
def test_austin(tmp_path: Path, mode: str, metrics: tuple, expected: tuple) -> None:
    text = AUSTIN.format(mode, *metrics)
    assert charged(written(tmp_path / "windows", "\ufeff" + text.replace("\n", "\r\n"))) == expected
    assert charged(path := written(tmp_path / "out", text)) == expected
    assert charged(path, "--thread", 13)[1].keys() == {"nap"}
    # Only its full mode knows whether a thread ran.
    text = run("report", path, "--table", "all").stdout
    assert ("Running" in text) == (" WAIT " in text) == (mode == "full")


def test_a_longer_file_of_austins_is_no_all_clear(tmp_path: Path) -> None:
    for name, seconds in (("a", 1), ("b", 2)):
        text = AUSTIN.format("wall", *[seconds * 10**7] * 3).replace("604430", str(seconds * 3 * 10**7))
        written(tmp_path / name, text)
    assert "the recordings lasted 30.0 s and 60.0 s" in run("diff", "a", "b", cwd=tmp_path).stdout
    assert "these numbers are microseconds" in run("export", tmp_path / "a", "-f", "folded").stderr


def test_methods_match_a_file_that_names_no_classes(tmp_path: Path) -> None:
    before = written(tmp_path / "a", speedscope(sampled("seconds", [1, 1, 1])))
    after = Capture().add([py("<module>"), py("Job.spin")], 200).add([py("<module>"), py("nap")], 100)
    rows = as_json("diff", before, after.write(tmp_path / "b"))["functions"]
    assert all(row["total"]["before_ns"] == row["total"]["after_ns"] for row in rows) and len(rows) == 3


@pytest.mark.parametrize(("unit", "size"), [("seconds", 10**9), ("milliseconds", MS), ("microseconds", 1000)])
def test_speedscope(tmp_path: Path, unit: str, size: int) -> None:
    path = written(tmp_path / "x.json", speedscope(sampled(unit, [0.01, 0.02, 0.03])))
    assert charged(path, "--thread", "MainThread") == ("nanoseconds", {"spin": size // 25, "nap": size // 50})


def test_evented_speedscope(tmp_path: Path) -> None:
    steps = [("O", 2, 0), ("O", 0, 1), ("C", 0, 4), ("O", 1, 4), ("C", 1, 6), ("C", 2, 6)]
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in steps]
    path = written(tmp_path / "x", speedscope({"type": "evented", "unit": "milliseconds", "events": events}))
    assert charged(path) == ("nanoseconds", {"spin": 3 * MS, "nap": 2 * MS, "<module>": MS})


def test_pprof(tmp_path: Path) -> None:
    assert charged(written(tmp_path / "x", pprof([("samples", "count")], [3]))) == (
        "nanoseconds",
        {"spin": 30 * MS},
    )
    path = written(tmp_path / "x", pprof([("alloc_space", "bytes"), ("wall", "microseconds")], [4096, 5]))
    assert charged(path) == ("nanoseconds", {"spin": 5000})
    assert as_json("report", path)["mode"] == "wall"
    assert charged(path, "--event", "alloc_space") == ("bytes", {"spin": 4096})
    assert "only alloc_space, wall" in run("report", path, "--event", "x", status=1).stderr


@pytest.mark.parametrize("name", ["x.pprof", "x.speedscope.json"])
@pytest.mark.parametrize("capture", ["shop", "waiting", "contended"])
def test_our_exports_read_back(request: pytest.FixtureRequest, capture: str, name: str) -> None:
    path = request.getfixturevalue(capture)
    unit, expected = charged(path)
    scale = 10 * MS if unit == "samples" else 1
    assert charged(export(path, name)) == (
        "nanoseconds",
        {key: value * scale for key, value in expected.items()},
    )


def test_a_peers_file_is_compared_and_exported(tmp_path: Path) -> None:
    before = written(
        tmp_path / "py-spy.json", speedscope(sampled("seconds", [0.01] * 2000, [[2, 0], [2, 1]] * 1000))
    )
    after = (
        Capture()
        .add([py("<module>"), py("spin")], 900)
        .add([py("<module>"), py("nap")], 300)
        .write(tmp_path / "x")
    )
    overall, leader = run("diff", before, after, "--fail-above", 20, status=3).stdout.splitlines()[:2]
    assert overall.startswith("Overall: unknown, since a speedscope profile does not say how long")
    assert leader.startswith("spin (/srv/app.py) got slower")
    assert folded(before) == {
        f"<module> (/srv/app.py:4);{name} (/srv/app.py:4)": 10**7 for name in ("spin", "nap")
    }
    assert "has no times" in run("export", before, "-f", "firefox", status=1).stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"PERFILE2" + bytes(100), "perf's data file"),
        (b"MOJ\3\1austin\0", "mojo2austin"),
        (marshal.dumps({("a.py", 1, "f"): (1, 1, 0.1, 0.1, {})}), "cProfile"),
        (b"memray\0\x0b", "memray"),
        ('{"traceEvents": []}', "a Chrome trace"),
        ('[\n{"name": "f", "ph": "X"}]', "a Chrome trace"),
        ('{"a": 1}', "none of speedscope's profiles"),
        ('{"a":' * 10_000, "damaged or cut short"),
        (speedscope(sampled("seconds", [1, 1, 1]))[:-9], "damaged or cut short"),
        (speedscope(sampled("seconds", [1, 1])), "weights that do not fit"),
        (speedscope(sampled("seconds", [1, -1, 1e300])), "weights that do not fit"),
        (speedscope(sampled("seconds", [1], [[99]])), "a frame that the file lacks"),
        (speedscope(sampled("seconds", [1, 1, 1]), sampled("bytes", [1, 1, 1])), "unlike those before it"),
        (speedscope(sampled("seconds", [], [])), "without samples"),
        (pprof([("cpu", "nanoseconds")], [2**64 - 1]), "negative"),
        (pprof([("cpu", "nanoseconds")], [1], location=8), "a frame that the file lacks"),
        (pprof([("energy", "joules")], [1]), "in 'joules'"),
        (AUSTIN.format("wall", 1, "x", 1), "line 6 of"),
    ],
    ids=lambda value: value if isinstance(value, str) and value[0].isalpha() else "",
)
def test_what_cannot_be_read_is_named(tmp_path: Path, content: str | bytes, words: str) -> None:
    assert words in run("report", written(tmp_path / "x", content), status=1).stderr


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("firefox", "a Firefox profile"),
        ("perf-script", "'perf script'"),
        ("html", "a web page"),
        ("svg", "SVG"),
        ("perfetto", "Perfetto"),
    ],
)
def test_our_other_exports_are_named(shop: Path, form: str, words: str) -> None:
    assert words in run("report", export(shop, "other", "-f", form), status=1).stderr
