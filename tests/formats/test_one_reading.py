"""Whatever the capture and the filters, every view has the same total and the same rows."""

import random
import re
from pathlib import Path

import pytest
from formats.planted import EVAL, as_json, export, folded, run
from formats.planted_mixed import CALLS, IDLE, LOCK, POOL, THREADS, mine, mixed
from support.capture import MS, Capture, Mode, State, native
from support.page import Page, in_both_browsers

READINGS = {
    "wall": [],
    "cpu": ["--mode", "cpu"],
    "off-cpu": ["--mode", "off-cpu"],
    "gil-wait": ["--mode", "gil-wait"],
    "awaiting": ["--awaiting"],
    CALLS.name: ["--event", CALLS.name],
}


def draw_filters(rng: random.Random, reading: str) -> tuple[list[str], list[str], str]:
    """The export's options, those that only `report` gets, and the page's address for the latter."""
    shared = rng.choice(
        [[], [], ["--focus", "price"], ["--hide", "django"], ["--hide", "total"], ["--pools", "own"]]
    )
    options, choices = list(READINGS[reading]), [f"reading={reading}"]
    if rng.random() < 0.5:
        span = f"{rng.randint(0, 20) / 10},{rng.randint(40, 60) / 10}"
        options += ["--time", span]
        choices.append(f"time={span}")
    if rng.random() < 0.5:
        pid = rng.choice(["100", "200"])
        options += ["--pid", pid]
        choices.append(f"process={pid}")
    if rng.random() < 0.3:
        options.append("--show-idle")
        choices.append("idle=yes")
    return shared, options, "&".join(choices)


def text_rows(text: str) -> list[tuple[str, str]]:
    """The share and the name of each function of mine."""
    titles, *lines = re.search(r"(?ms)^My code[^\n]*\n(.*?)\n\n", text)[1].strip("\n").splitlines()
    rows = [(line.split()[0], line[titles.index("FUNCTION") :].split("  ")[0]) for line in lines]
    return [row for row in rows if row[1] not in ("", "[outside my code]") and row[0].endswith("%")]


def expect_agreement(page: Page, tmp_path: Path, seed: int) -> None:
    rng = random.Random(seed)
    capture = mixed(seed).write(tmp_path / "x.data")
    shared, options, address = draw_filters(rng, list(READINGS)[seed % len(READINGS)])
    page.open(export(capture, "x.html", *shared), f"#tab=table&{address}")
    figures = as_json("report", capture, *shared, *options)["mine"]
    text = run("report", capture, *shared, *options, "-n", 0, "--table", "all").stdout

    expected = [
        (f"{100 * row['charged'] / figures['total']:.1f}%", row["name"])
        for row in figures["functions"]
        if row["charged"]
    ]
    assert len(expected) >= 3
    assert text_rows(text)[: len(expected)] == expected
    assert sorted(row for row in page.table("Share", "Function") if row[0]) == sorted(expected)
    assert page.text("#headline .entry").split()[1].rstrip(",") == expected[0][0]
    amount = re.search(r"([\d.,]+ (?:s|ms|events))\b", page.text("#selection").split(": ")[-1])[1]
    assert any(line.startswith(amount) for line in text.splitlines()[:4])

    rows = as_json("diff", capture, capture, *shared, *options)["functions"]
    charged = {
        row["name"]: row["charged"].get("before_ns", row["charged"].get("before"))
        for row in rows
        if "charged" in row
    }
    unit = 10 * MS if "cpu" in options else 1
    assert charged == {row["name"]: row["charged"] * unit for row in figures["functions"]}


@pytest.mark.parametrize("seed", range(18))
def test_the_views_agree(page: Page, tmp_path: Path, seed: int) -> None:
    expect_agreement(page, tmp_path, seed)


@pytest.mark.parametrize("page", ["firefox"], indirect=True)
@pytest.mark.parametrize("seed", range(100, 103))
def test_the_views_agree_in_firefox(page: Page, tmp_path: Path, seed: int) -> None:
    expect_agreement(page, tmp_path, seed)


def test_the_page_puts_a_pools_work_under_its_caller(page: Page, tmp_path: Path) -> None:
    capture = Capture().add([mine("orders"), EVAL], 15).add(POOL, 85, THREADS[1], pool_caller=[mine("price")])
    page.open(export(capture.write(tmp_path / "x.data"), "x.html"))
    assert page.text("#headline .entry").startswith("price 85.0%")


@in_both_browsers
def test_the_switch_keeps_the_range_and_awaiting_apart(page: Page, tmp_path: Path) -> None:
    path = mixed(1).write(tmp_path / "x.data")
    page.open(export(path, "x.html", "--show-idle"), "#time=1,3")
    assert page.text("#load").startswith("6.00 s of wall time in 6 threads")
    assert page.text("#selection") == "1 s to 3 s: 2.00 s"
    page.switch("Tasks' awaiting")
    assert page.text("#selection") == "1 s to 3 s: 14.0 s"
    page.switch(CALLS.name)
    calls = as_json("report", path, "--event", CALLS.name, "--time", "1,3")["total"]
    assert page.text("#selection") == f"1 s to 3 s: {calls:,} events"
    page.press("3")
    page.reload()
    assert page.text("#selection").endswith(" events") and page.is_shown("#table")


def test_a_page_from_a_pipe_has_every_reading(page: Page, tmp_path: Path) -> None:
    with mixed(1).write(tmp_path / "x.data").open("rb") as capture:
        run("export", "-", "-o", tmp_path / "x.html", stdin=capture)
    page.open(tmp_path / "x.html")
    assert page.value("[...document.querySelector('#reading').options].map((o) => o.value).sort()") == sorted(
        READINGS
    )


@pytest.fixture
def half_idle(tmp_path: Path) -> Path:
    capture = Capture(Mode.WALL).add([mine("orders"), EVAL], 64, weight=10 * MS)
    capture.add([mine("price"), native("deflate")], 30, weight=10 * MS)
    asleep = {"state": State.SLEEPING, "waits": 1, "measured": True, "labels": {"wait": "lock"}}
    capture.add([mine("price"), *LOCK], weight=60 * MS, **asleep)
    return capture.add(IDLE, 1, THREADS[1], weight=1400 * MS, **asleep).write(tmp_path / "x.data")


def test_focus_does_not_count_idle_time(half_idle: Path) -> None:
    assert "--focus keeps 64.0% of the time" in run("report", half_idle, "--focus", "orders").stdout


def test_native_lines_do_not_make_an_idle_worker_a_stall(half_idle: Path) -> None:
    plain, with_lines = (
        run("report", half_idle, "--stalls", *more).stdout for more in ([], ["--native-lines"])
    )
    assert plain == with_lines and "price" in plain and "_worker" not in plain


def test_a_locks_wait_is_called_a_lock_for_people_alone(half_idle: Path) -> None:
    text = run("report", half_idle, "--stalls").stdout
    assert "__new_sem_wait_slow64" not in text and "lock (libc.so.6)" in text
    assert any("__new_sem_wait_slow64" in stack for stack in folded(half_idle))


def test_a_functions_call_belongs_to_the_line_beside_it(page: Page, tmp_path: Path) -> None:
    capture = Capture().add([mine("total", 1), EVAL], 40)
    for offset in (2, 3):
        capture.add([mine("total", offset), native("deflate")], 30)
    path = capture.write(tmp_path / "x.data")
    page.open(export(path, "x.html"), "#tab=table")
    assert page.text("#headline .entry") == "total 100.0%, hottest at shop/views.py:21"
    assert page.table("Hottest line", "Mostly in") == [("/srv/shop/views.py:21", "")]
    assert re.search(r"total +/srv/shop/views.py:21 *\n", run("report", path, "--table", "functions").stdout)
