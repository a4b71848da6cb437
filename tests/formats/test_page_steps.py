"""After a few steps, the page is where its user expects it to be."""

from pathlib import Path

import pytest
from formats.planted import export
from formats.planted_mixed import THREADS, mine
from support.capture import Capture, native, py
from support.page import ROW, Page, in_both_browsers


@pytest.fixture
def html(tmp_path: Path) -> Path:
    """total has 70%, half of it beneath orders. That has 60%."""
    capture = Capture().add([mine("orders"), mine("total", 1)], 30)
    capture.add([mine("orders"), mine("total", 2), native("deflate")], 5).add(
        [mine("orders"), mine("price")], 25
    )
    capture.add([mine("render"), mine("total", 3)], 35, THREADS[1]).add([mine("render")], 5, THREADS[2])
    (tmp_path / "views.py").write_text(
        "\n" * 9
        + "".join(f"def {name}():\n" + "    pass\n" * 9 for name in ("orders", "total", "render", "price"))
    )
    return export(capture.write(tmp_path / "x.data"), "x.html", "--source-dir", tmp_path)


def test_an_open_row_and_a_match_outlast_a_reload(page: Page, html: Path) -> None:
    page.open(html, "#tab=table")
    page.click("tbody tr", "total")
    rows = page.table("Function")
    page.reload()
    assert page.table("Function") == rows and ("line 23",) in rows
    page.press("1")
    page.search("total")
    page.press("Enter", "n")
    page.do("mouse.move", 0, 0)
    page.reload()
    assert page.text("#next-match") == "2 of 2" and page.detail().startswith("total")


@in_both_browsers
def test_keys_work_after_a_menu(page: Page, html: Path) -> None:
    page.open(html, "#thread=102")
    page.call("() => document.getElementById('thread').focus()")
    page.press("1", "3")
    assert page.table("Share", "Function") == [("100.0%", "render")]


def test_a_narrow_window_scrolls_to_the_keys(page: Page, tmp_path: Path) -> None:
    capture = Capture().add([py(f"level{depth}") for depth in range(60)], 100)
    for number in range(40):
        capture.add([py(f"other{number}")])
    page.open(export(capture.write(tmp_path / "x.data"), "x.html"))
    page.resize(700, 500)
    page.search("level58")
    page.press("Enter")
    top = page.box("#flame")["top"] + 59 * ROW - page.value("document.getElementById('flame').scrollTop")
    assert top >= 0 and top + ROW <= page.box("#detail")["top"] + 1
    page.press("Escape", "3", *["ArrowDown"] * 30)
    row = page.box("tr:focus")
    assert row["top"] >= 0 and row["bottom"] <= page.box("#detail")["top"] + 1


def test_a_double_click_zooms_once(page: Page, html: Path) -> None:
    page.open(html)
    box = page.box("#flame canvas")
    page.do("mouse.dblclick", box["x"] + 0.1 * box["width"], box["y"] + 2.5 * ROW, {"delay": 40})
    assert page.text("#zoomed") == "Zoomed to price: 25.0%"


def test_the_place_that_is_printed_can_be_searched(page: Page, html: Path) -> None:
    page.open(html)
    _, place, _ = page.frame_at(0.1, 2).split(" · ")
    assert (place, page.search(place)) == ("/srv/shop/views.py:40", "25.0% matched")


def test_callers_are_of_what_was_last_meant(page: Page, html: Path) -> None:
    page.open(html)
    page.search("total")
    page.click_frame(0.1, 2)
    page.click("#reset-zoom")
    page.click("#tab button", "Callers")
    assert page.text("#subject strong") == "total"

    page.open(html, "#tab=table")
    page.click("tbody tr", "total")
    box = page.box("tbody tr", "price")
    page.do("mouse.move", box["x"] + 20, box["y"] + 5)
    page.press("c")
    assert page.text("#subject strong") == "price"


def test_a_callers_box_has_its_tooltips_share(page: Page, html: Path) -> None:
    page.open(html)
    page.click_frame(0.1, 2)
    page.call("""() => {
        const {prototype} = CanvasRenderingContext2D, {fillText} = prototype;
        window.drawn = [];
        prototype.fillText = function (text, ...rest) {
            drawn.push(text);
            fillText.call(this, text, ...rest);
        };
    }""")
    assert " · 60.0% " in page.frame_at(0.5, 1)
    drawn = page.value("drawn")
    assert drawn[drawn.index("orders") + 1] == "60.0%"


def subject(page: Page) -> list[str]:
    return page.value(
        "[...document.querySelector('#listing .subject').cells].slice(0, 3).map((c) => c.textContent)"
    )


def test_source_opens_at_the_line_that_was_meant(page: Page, html: Path) -> None:
    page.open(html)
    assert page.frame_at(0.27, 3).startswith("deflate")
    page.press("s")
    assert subject(page) == ["5.0%", "5.0%", "22"]

    page.open(html, "#lines=yes")
    assert page.frame_at(0.4, 2).startswith("total:21")
    page.press("s")
    assert subject(page) == ["30.0%", "30.0%", "21"]

    page.open(html)
    page.click_frame(0.4, 2)
    page.press("s")
    assert [row for row in page.table("Line", "Self") if row[1]] == [("21", "30.0%"), ("22", "5.0%")]


def test_a_long_file_in_latin_1(page: Page, tmp_path: Path) -> None:
    text = "# coding: latin-1\n" + "x = 1\n" * 19_997 + "def café():\n    pass  # été\n"
    (tmp_path / "long.py").write_text(text, encoding="latin-1")
    path = Capture().add([py("café", 20_000, "/srv/long.py", 19_999)]).write(tmp_path / "x.data")
    page.open(export(path, "x.html", "--source-dir", tmp_path), "#tab=source")
    rows = page.table("Line", "Source")
    assert rows[-1] == ("20000", "    pass  # été") and len(rows) < 1000
    listing, row = page.box("#listing"), page.box("#listing .subject")
    assert listing["top"] < row["top"] < row["bottom"] <= listing["bottom"] + 1
    page.do("evaluate", "document.getElementById('listing').scrollTop = 0")
    assert page.table("Line", "Source")[0] == ("1", "# coding: latin-1")
