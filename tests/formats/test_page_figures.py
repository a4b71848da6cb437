"""The page's headline, tables and callers have the figures that were planted, and those of `report`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from formats.planted import as_json, export, run
from support.capture import NO_LINE, Capture, py
from support.page import Page, in_both_browsers

RECORDED = Path(__file__).parents[1] / "fixtures/format-2"


def share(value: int, whole: int) -> str:
    return f"{100 * value / whole:.1f}%" if value else ""


def shown_name(name: str) -> str:
    """Without what is added for people, and not in JSON."""
    return re.sub(r"^<module .*>|@\d+$", lambda found: "<module>" * found[0].startswith("<"), name)


def headline(page: Page) -> Any:
    return page.value("[...document.querySelectorAll('#headline .entry')].map((e) => e.textContent)")


@in_both_browsers
def test_the_headline_and_idle_time(page: Page, site: Path) -> None:
    page.open(export(site, "x.html"))
    assert headline(page) == [
        "total 50.0%, hottest at shop/views.py:22, mostly in QuerySet.get (django)",
        *("pack 25.0%", "orders 18.8%", "django 56.2%", "my code 31.2%", "json 12.5%"),
        "running 81.2% (interpreter 75.0%, native 6.2%)",
        "waiting 18.8% (runnable 6.2%, sleeping 12.5%)",
        "4.00 s idle is left out Put back",
    ]
    assert page.text("#load") in run("report", site).stdout.splitlines()

    page.click("#headline button", "Put back")
    assert headline(page)[0].startswith("total 40.0%")
    assert page.text("#load") in run("report", site, "--show-idle").stdout.splitlines()
    assert page.frame_at(0.1, 1).startswith("_worker")


def test_no_code_of_mine(page: Page, tmp_path: Path) -> None:
    capture = Capture().add([py("run", file="/usr/lib/python3/dist-packages/shop/cli.py")])
    page.open(export(path := capture.write(tmp_path / "x.data"), "x.html"), "#tab=table")
    assert page.text("#headline dd").startswith("No sample has code of mine")
    assert page.table("Self", "Package") == [("100.0%", "shop")]
    page.open(export(path, "x.html", "--mine", "shop"))
    assert headline(page)[0].startswith("run 100.0%")


@in_both_browsers
def test_my_functions_come_first_and_follow_the_zoom(page: Page, site: Path) -> None:
    page.open(export(site, "x.html"))
    page.press("3")
    assert page.table("Share", "Total", "Function", "Mostly in", "CPU", "Runnable", "Waiting") == [
        ("50.0%", "50.0%", "total", "QuerySet.get (django)", "37.5%", "", "12.5%"),
        ("25.0%", "25.0%", "pack", "", "25.0%", "", ""),
        ("18.8%", "87.5%", "orders", "dumps (json)", "12.5%", "6.2%", ""),
        ("", "6.2%", "ping", "", "", "", ""),
    ]
    page.click("tbody tr", "pack")
    assert page.table("Share", "Function", "Mostly in")[2:4] == [
        ("18.8%", "line 32", ""),
        ("6.2%", "line 31", "deflate (libz)"),
    ]
    page.click("tbody tr", "pack")
    page.click("th button", "Total")
    assert page.table("Function")[0] == ("orders",)
    page.search("dumps")
    assert page.table("Self", "Function") == [("12.5%", "dumps")]
    page.press("Escape", "1")
    page.click_frame(0.97, 2)
    page.press("3")
    assert sorted(page.table("Share", "Total", "Function")) == [
        ("", "6.2%", "ping"),
        ("6.2%", "6.2%", "pack"),
    ]


def test_a_table_says_what_it_leaves_out(page: Page, tmp_path: Path) -> None:
    capture = Capture()
    for line in range(2, 27):
        capture.add([py("long", line)], 30 - line)
    for number in range(250):
        capture.add([py(f"f{number}")])
    page.open(export(capture.write(tmp_path / "x.data"), "x.html"), "#tab=table")
    page.click("tbody tr", "long")
    page.click("tbody button", "Show 15 more lines")
    assert [name for (name,) in page.table("Function")[1:26]] == [f"line {n}" for n in range(2, 27)]
    page.click("tfoot button", "Show more (51 left)")
    assert len({name for (name,) in page.table("Function") if name.startswith("f")}) == 250


def test_functions_of_one_name_stay_apart(page: Page, tmp_path: Path) -> None:
    capture = Capture().add([py("forward", 11, first_line=10)], 3).add([py("forward", 21, first_line=20)])
    page.open(export(capture.write(tmp_path / "x.data"), "x.html"))
    assert page.frame_at(0.9, 1).startswith("forward@20 · /srv/app.py:20 · 25.0%")
    page.press("c")
    assert "25.0% of the time" in page.text("#subject")
    page.press("3")
    assert page.table("Share", "Function") == [("75.0%", "forward@10"), ("25.0%", "forward@20")]
    page.press("l")
    assert page.table("Function") == [("forward@10:11",), ("forward@20:21",)]


def test_an_unknown_line_is_not_the_def_line(page: Page, tmp_path: Path) -> None:
    unknown = replace(py("work", 0, first_line=10), flags=NO_LINE)
    capture = Capture().add([unknown], 3).add([py("work", 12, first_line=10)])
    page.open(export(capture.write(tmp_path / "x.data"), "x.html", "--granularity", "line"))
    assert headline(page)[0] == "work 100.0%, hottest at srv/app.py:?"
    assert page.frame_at(0.1, 1).startswith("work:? · /srv/app.py:? · 75.0%")
    page.press("3", "l", "ArrowDown", "Enter")
    assert page.table("Share", "Function")[:3] == [
        ("100.0%", "work"),
        ("75.0%", "line ?"),
        ("25.0%", "line 12"),
    ]


@in_both_browsers
def test_callers_and_callees(page: Page, site: Path) -> None:
    page.open(export(site, "x.html"))
    # Within the zoom, ping is the only caller.
    page.click_frame(0.97, 3)
    page.press("4", "l")
    callers = [page.frame_at(fraction, 1, "#callers") for fraction in (0.1, 0.9)]
    assert callers == [
        "orders:13 · /srv/shop/views.py:13 · 75.0% of pack · 18.8% of all (3.00 s)",
        "ping:41 · /srv/shop/views.py:41 · 25.0% of pack · 6.2% of all (1.00 s)",
    ]
    assert re.search(r"25\.0% +\+ ping", run("report", site, "--callers", "pack").stdout)

    # ping has no self time.
    page.click_frame(0.9, 1, "#callers")
    page.press("l")
    assert page.frame_at(0.5, 2, "#callees").startswith("deflate · libz.so.1 · 100.0% of ping")
    page.search("get")
    assert page.text("#subject").startswith("QuerySet.get")
    page.press("Enter", "n")
    assert page.text("#subject").startswith("get_response")


def test_gil_wait_has_holders_and_waiters(page: Page, contended: Path) -> None:
    page.open(export(contended, "x.html"), "#tab=table")
    assert page.text("#headline").startswith("Held the GIL\nhog 90.0%")
    assert "held the GIL" in page.text("#ranking-note")
    assert page.table("Share", "Function") == [("90.0%", "hog"), ("10.0%", "tidy")]
    page.search("waker")
    page.press("Enter", "4")
    assert "100.0% of the time waiting for the GIL" in page.text("#subject")
    page.press("Escape", "3")
    page.click("#side button", "Waiters")
    assert "waited for the GIL" in page.text("#ranking-note")
    assert page.table("Share", "Function")[0] == ("100.0%", "waker")


def rows_of(page: Page, ranking: str, *titles: str) -> list[tuple[str, ...]]:
    page.click("#ranking button", ranking)
    while page.value("document.querySelector('tfoot') !== null"):
        page.click("tfoot button", "Show more")
    return sorted((shown_name(name), *rest) for name, *rest in page.table(*titles))


@pytest.fixture
def importing(tmp_path: Path) -> Path:
    machinery = [py(name, file="<frozen importlib._bootstrap>") for name in ("_find_and_load", "_load")]
    capture = Capture().add([py("main"), *machinery], 3).add([py("main"), machinery[0]], 2)
    return capture.add([py("main"), *machinery, py("<module>", file="/srv/big.py")], 7).write(tmp_path / "i")


@pytest.mark.parametrize(
    ("name", "options", "fragment", "filters"),
    [
        ("site", [], "idle=yes&time=5.5,19", ["--show-idle", "--time", "5.5,19"]),
        ("site", ["--frames", "mine"], "", []),
        ("site", ["--focus", "orders", "--hide", "django"], "time=7,14", ["--time", "7,14"]),
        ("shop", [], "frames=python&process=100", ["--frames", "python", "--pid", "100"]),
        ("importing", [], "", []),
        ("importing", [], "frames=all", ["--frames", "all"]),
        ("wall.data", [], "", []),
        ("gil-wait.data", [], "", []),
        ("processes.data", [], "frames=all", ["--frames", "all"]),
    ],
)
def test_the_tables_agree_with_report(
    page: Page, request: Any, tmp_path: Path, name: str, options: list[str], fragment: str, filters: list[str]
) -> None:
    capture = RECORDED / name if "." in name else request.getfixturevalue(name)
    run("export", capture, "-o", tmp_path / "x.html", *options)
    page.open(tmp_path / "x.html", f"#tab=table&{fragment}")

    mine = as_json("report", capture, *options, *filters)["mine"]
    whole = mine["total"]
    # The call is that of the hottest line, and lines come hottest first.
    calls = {(line["file"], line["name"]): line["mostly_in"] for line in reversed(mine["lines"])}
    assert mine["functions"] and rows_of(
        page, "My code", "Function", "Share", "Total", "Mostly in"
    ) == sorted(
        (
            f["name"],
            share(f["charged"], whole),
            share(f["total"], whole),
            calls.get((f["file"], f["name"])) or "",
        )
        for f in mine["functions"]
    )
    assert rows_of(page, "Packages", "Package", "Self", "Total") == sorted(
        (p["name"] or "my code", share(p["self"], whole), share(p["total"], whole)) for p in mine["packages"]
    )

    # JSON's functions are as recorded, so the text is what has the page's.
    text = run("report", capture, *options, *filters, "-n", 0, "--table", "all").stdout
    for ranking, heading in {"Python": "Python functions", "Native": "Native and kernel functions"}.items():
        titles, *lines = re.findall(
            rf"(?ms)^{heading}[^\n]*\n(.*?)\n\n", text + "\n" + heading + "\nFUNCTION\n\n"
        )[0].splitlines()
        start = titles.index("FUNCTION")
        printed = [
            (shown_name(line[start:].split("  ")[0]), *re.findall(r"[\d.]+%", line)[:2]) for line in lines
        ]
        assert [row for row in rows_of(page, ranking, "Function", "Self", "Total") if row[1]] == sorted(
            printed
        )
