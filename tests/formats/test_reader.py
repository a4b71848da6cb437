"""Reading a capture: its faults, the filters and the choice of frames."""

import random
from pathlib import Path

import pytest
from formats.planted import as_json, folded, run
from support.capture import Capture, Tag, py, uleb

FORMATS = ["html", "svg", "pprof", "speedscope", "firefox", "folded", "perf-script"]


def three_chunks(path: Path) -> tuple[bytes, list[int]]:
    """The file, with ten samples a chunk, and where each chunk ends."""
    capture = Capture()
    for name in ("first", "second"):
        capture.add([py(name)], 10).flush()
    data = capture.add([py("third")], 10).write(path).read_bytes()
    return data, [12 + sum(map(len, capture.chunks[:count])) for count in (1, 2, 3)]


def test_a_truncated_capture_keeps_its_whole_chunks(tmp_path: Path) -> None:
    data, ends = three_chunks(path := tmp_path / "cut.data")
    for size in range(ends[0], len(data), 3):
        path.write_bytes(data[:size])
        done = run("report", path)
        assert f"in {10 * sum(end <= size for end in ends)} samples" in done.stdout
        assert "incomplete" in done.stdout and "incomplete" in done.stderr


def test_damage_is_found_and_the_remedy_works(tmp_path: Path) -> None:
    data, ends = three_chunks(path := tmp_path / "bad.data")
    for at in (ends[1], ends[1] + 8, (ends[1] + ends[2]) // 2, ends[2] - 1):
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
        message = run("report", path, status=1).stderr
        assert f"{path} is damaged at byte {ends[1]}" in message and f"head -c {ends[1]}" in message
    path.write_bytes(data[: ends[1]])
    assert as_json("report", path)["samples"] == 20


@pytest.mark.parametrize(
    ("tag", "body"),
    [
        (Tag.STACK, uleb(9, 1)),
        (Tag.STACK, uleb(0, 1)),
        (Tag.FRAME, uleb(1, 0, 99, 0, 0, 0, 0, 0, 0)),
        (Tag.THREAD, uleb(1)),
    ],
)
def test_a_record_that_points_nowhere_is_damage(tmp_path: Path, tag: Tag, body: bytes) -> None:
    capture = Capture().add([py("f")])
    capture.record(tag, body)
    assert "is damaged" in run("report", capture.write(tmp_path / "bad.data"), status=1).stderr


def test_files_that_are_not_our_captures(tmp_path: Path) -> None:
    newer = Capture(version=3).write(tmp_path / "newer.data")
    assert "upgrade pyebpf" in run("report", newer, status=1).stderr
    assert "not a pyebpf capture" in run("report", __file__, status=1).stderr
    assert "cannot open pyebpf.data" in run("report", status=1, cwd=tmp_path).stderr


def test_unknown_records_are_skipped_and_clear_restarts_the_ids(tmp_path: Path) -> None:
    capture = Capture().add([py("old")], 2)
    capture.record(0x70, b"from a later release")
    capture.clear()
    path = capture.add([py("new")], 3).write(tmp_path / "x.data")
    assert folded(path) == {"old (/srv/app.py:2)": 2, "new (/srv/app.py:2)": 3}


def test_a_failed_export_keeps_the_earlier_file(tmp_path: Path) -> None:
    (page := tmp_path / "x.html").write_text("earlier")
    run("export", tmp_path / "none.data", "-o", page, status=1)
    assert page.read_text() == "earlier" and list(tmp_path.iterdir()) == [page]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_survives_odd_captures(tmp_path: Path, name: str) -> None:
    rng = random.Random(name)
    deepest = Capture().add([py("f")] * 8192).add([]).add_stack(0)
    extreme = Capture(rng.choice([1, 2, 3]), period=1)
    for weight in (0, 1, 2**62, 2**63):
        extreme.add([py("f" * 20_000, 2**32 - 1)], weight=weight)
    for capture in (Capture(), deepest, extreme):
        path = capture.write(tmp_path / "odd.data")
        run("export", path, "-f", name, "-o", tmp_path / "out", timeout=60)
        run("report", path)


@pytest.mark.parametrize(
    ("options", "samples"),
    [
        ("--pid 200", 120),
        ("--pid 100,200", 1000),
        ("--thread 101", 180),
        ("--thread MainThread", 700),
        ("--container c0ffee", 120),
        ("--time 2.5,6", 350),
        ("--time 9,", 100),
        ("--gil", 620),
        ("--gil --pid 100 --time ,5", 300),
        ("--pid 7", 0),
    ],
)
def test_filters(shop: Path, options: str, samples: int) -> None:
    assert sum(folded(shop, *options.split()).values()) == samples
    assert as_json("report", shop, *options.split())["samples"] == samples
    assert run("script", shop, *options.split()).stdout.count("cpu-clock:") == samples


def test_a_time_filter_cuts_a_span(waiting: Path) -> None:
    split = as_json("report", waiting, "--time", "4,5.1")["split"]
    assert (split["sleeping"], split["runnable"]) == (10**9, 10**8)


def test_frames_and_granularity(shop: Path) -> None:
    def first(*options: str) -> list[str]:
        return max(stacks := folded(shop, "--pid", 100, *options), key=stacks.__getitem__).split(";")

    python = ["<module> (/srv/app.py:90)", "handle (/srv/app.py:12)", "Page.render (/srv/app.py:22)"]
    assert first() == [*python, "_PyEval_EvalFrameDefault (python3.13)"]
    assert first("--frames", "python") == python
    assert first("--frames", "all")[0] == "_start (python3.13)"
    assert first("--granularity", "function")[1] == "handle (/srv/app.py)"


def test_each_half_of_a_gil_wait_stack_loses_its_own_glue(contended: Path) -> None:
    stacks = folded(contended, "--granularity", "function")
    names = [frame.split(" (")[0] for frame in max(stacks, key=stacks.__getitem__).split(";")]
    assert names == ["<module>", "waker", "take_gil", "[GIL held by]", "hog", "_PyEval_EvalFrameDefault"]
    assert sorted(stacks.values()) == [100_000, 900_000]
