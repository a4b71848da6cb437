"""The page's stalls, waits, wakers and RSS."""

from pathlib import Path

import pytest
from formats.planted import EVAL, as_json, export
from formats.planted_mixed import LOCK, RECEIVE, RSS, THREADS, mine, mixed
from support.capture import MS, Capture, Mode, State
from support.page import Page, in_both_browsers

MIB = 1 << 20


@pytest.fixture
def blocked(tmp_path: Path) -> Path:
    """A second of work, a second behind audit's lock, a second of 100 queries, and a second of work."""
    asleep = {"state": State.SLEEPING, "waits": 1, "measured": True}
    capture = Capture(Mode.WALL).add([mine("audit"), EVAL], 100, THREADS[1], weight=10 * MS)
    capture.add(
        [mine("total"), *LOCK], weight=1000 * MS, waker=[mine("audit", 2)], labels={"wait": "lock"}, **asleep
    )
    query = {"wait": "socket", "peer": "10.0.0.1:5432"}
    capture.add([mine("price"), *RECEIVE], 100, weight=10 * MS, labels=query, **asleep)
    return capture.add([mine("render"), EVAL], 100, weight=10 * MS).write(tmp_path / "x.data")


@in_both_browsers
def test_stalls_waits_and_holders(page: Page, blocked: Path) -> None:
    page.open(export(blocked, "x.html"))
    assert "The longest is 1.00 s in total:21 (blocked: lock)" in page.text("#headline")
    marks = [page.meaning_on_timeline(fraction, 1) for fraction in (0.1, 0.4, 0.6)]
    assert [mark == "Stall" for mark in marks] == [False, True, False]
    page.press("6")
    assert page.table("Lasted", "Began", "What", "Function", scope="#stall-rows") == [
        ("1.00 s", "1 s", "blocked: lock", "total")
    ]
    assert page.table("Share", "Function", "Line", "Mostly for", scope="#waker-rows") == [
        ("25.0%", "audit", "/srv/shop/views.py:52", "total")
    ]
    assert sorted(page.table("Function", "Time", "Waits", "Each", "For", scope="#wait-rows")) == [
        ("price", "1.00 s", "100", "10.0 ms", "socket 10.0.0.1:5432"),
        ("total", "1.00 s", "1", "1.00 s", "lock"),
    ]
    page.click("#stall-rows button", "1 s")
    assert page.text("#selection") == "1 s to 2 s: 1.00 s"
    page.open(blocked.with_name("x.html"), "#tab=waits&time=1.5,1.8")
    (row,) = as_json("report", blocked, "--time", "1.5,1.8")["waits"]
    assert page.table("Time", "Waits", scope="#wait-rows") == [("300 ms", str(row["count"]))]


def test_waits_follow_the_filters_as_reports_do(page: Page, tmp_path: Path) -> None:
    path = mixed(7).write(tmp_path / "x.data")
    page.open(export(path, "x.html"), "#tab=waits&time=1,4&process=200")
    report = as_json("report", path, "--time", "1,4", "--pid", 200)
    for key, scope in (("waits", "#wait-rows"), ("wakers", "#waker-rows")):
        expected = [(f"{row['file']}:{row['line']}", str(row["count"])) for row in report[key]]
        assert len(expected) >= 5 and sorted(page.table("Line", "Waits", scope=scope)) == sorted(expected)


def test_a_wakers_time_is_not_its_own(page: Page, blocked: Path) -> None:
    page.open(export(blocked, "x.html"))
    assert page.search("audit") == "25.0% matched, and 25.0% more in waits that it ended"
    page.search("[woken by]")
    page.press("Enter", "4")
    assert "25.0% of the time" in page.text("#subject")


@in_both_browsers
def test_a_finger_selects_a_range(page: Page, blocked: Path) -> None:
    page.open(export(blocked, "x.html"))
    page.swipe(0.51, 0.74)
    assert page.text("#selection") == "2 s to 3 s: 1.00 s"


def test_rss_is_reports_and_names_its_processes(page: Page, tmp_path: Path) -> None:
    capture = Capture()
    for first, second in ((10, 30), (80, 30), (40, 35)):
        for thread, size in ((THREADS[0], first), (THREADS[3], second)):
            capture.add([], 1, thread, stream=RSS, weight=size * MIB, takes=0)
        capture.add([mine("total")], 100, THREADS[0])
    path = capture.add([mine("total")], 100, THREADS[0]).write(tmp_path / "x.data")
    html = export(path, "x.html")
    for span in ("0.2,0.6", "0.5,2.5", "3.2,3.6"):
        page.open(html, f"#time={span}&process=100")
        (level,) = as_json("report", path, "--time", span, "--pid", 100)["memory"]
        start, peak, end = (f"{level[f'{key}_bytes'] / MIB:.1f} MiB" for key in ("start", "peak", "end"))
        assert page.text("#level").startswith(f"RSS: start {start}, peak {peak} at ")
        assert page.text("#level").endswith(f"end {end}")

    page.open(html)
    entries = page.value(
        "[...document.querySelectorAll('#level .entry')]"
        ".map((e) => [e.textContent, e.firstChild.style.background])"
    )
    assert [text for text, _ in entries] == [
        "RSS of 100 python3 app.py: start 10.0 MiB, peak 80.0 MiB at 1 s, end 40.0 MiB",
        "RSS of 200 celery tasks.py: start 30.0 MiB, peak 35.0 MiB at 2 s, end 35.0 MiB",
    ]
    assert entries[0][1] != entries[1][1]
    box = page.box("#levels")
    page.do("mouse.move", box["x"] + 0.9 * box["width"], box["y"] + 10)
    assert page.text("#tooltip").splitlines()[1:] == ["100 python3 app.py: 40.0 MiB"]
