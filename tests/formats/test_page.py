"""The HTML page's graphs, search and layout, used with a mouse and keys in a headless browser."""

from pathlib import Path

from formats import planted
from formats.planted import HOSTILE, export
from support.capture import Capture, py
from support.page import Page, in_both_browsers


@in_both_browsers
def test_zoom(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    assert page.frame_at(0.5, 0) == "all · 100.0% (10.0 s, 1,000 samples)"
    page.click_frame(0.6, 3)
    assert page.detail() == "parse · /srv/app.py:30 · 20.0% (2.00 s, 200 samples)"
    assert page.frame_at(0.02, 5) == "memcpy · libc.so.6 · 20.0% (2.00 s, 200 samples) · 100.0% of the zoom"
    assert page.frame_at(0.02, 2).startswith("handle · /srv/app.py:10 · 70.0%")
    page.press("Escape")
    assert page.frame_at(0.02, 3).startswith("Page.render")


def test_a_zoom_keeps_its_samples_whatever_is_shown(page: Page, site: Path) -> None:
    page.open(export(site, "x.html"))
    page.click_frame(0.35, 3)
    assert page.text("#zoomed") == "Zoomed to pack: 18.8%"
    # The widest line of orders is another, and ping calls pack too.
    page.click("#lines")
    assert [page.frame_at(x, depth).split(" · ")[0] for depth in (2, 3) for x in (0.02, 0.98)] == [
        *["orders:13"] * 2,
        *["pack:32"] * 2,
    ]
    for frames, depth in {"All": 6, "Mine": 2, "Python": 3}.items():
        page.click("#frames button", frames)
        assert page.frame_at(0.98, depth).startswith("pack:32 · /srv/shop/views.py:32 · 18.8%")

    # A frame that the new choice hides is still the zoom.
    page.click("#frames button", "All")
    page.click_frame(0.5, 7)
    page.click("#frames button", "Python")
    assert page.text("#zoomed") == "Zoomed to _PyEval_EvalFrameDefault: 18.8%"
    page.press("2")
    assert page.frame_at(0.02, 1).startswith("pack:32")


@in_both_browsers
def test_the_legend_has_the_colours_of_the_graph_and_the_timeline(page: Page, site: Path) -> None:
    page.open(export(site, "x.html"))
    # Where each is in the graph, and on the timeline.
    places = {
        "Library": ((0.5, 1), 0.15),
        "My code": ((0.5, 2), 0.52),
        "Standard library": ((0.2, 3), 0.65),
        "Native": ((0.97, 4), 0.42),
        "Sleeping": ((0.88, 8), 0.35),
        "Runnable": ((0.1, 4), 0.77),
    }
    for _ in ("light", "dark"):
        legend = page.legend()
        assert set(legend) == {*places, "Kernel"}
        assert page.meaning_at(0.88, 6) == "Kernel"
        for name, (frame, time) in places.items():
            assert page.meaning_at(*frame) == page.meaning_on_timeline(time) == name
        page.press("d")
    assert page.legend() != legend


def test_search(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    for query, result in {
        "DEFLATE": "33.0% matched",
        " parse ": "20.0% matched",
        "app": "No match",
        "srv": "No match",
        "app.py": "88.0% matched",
        "libz.so": "33.0% matched",
        "app (v2)/": "12.0% matched",
        "app.py:pack": "18.0% matched",
        "tasks.py:pack": "No match",
        "render:23": "20.0% matched",
        "render:2": "No match",
        "app.py:22": "30.0% matched",
        "pack (/srv/app.py:41)": "18.0% matched",
        "/^pa(ck|rse)$/": "38.0% matched",
        "/(/": "Not a regular expression",
        "RunMain": "No match in these frames; 70.0% under All",
    }.items():
        assert page.search(query) == result, query


@in_both_browsers
def test_keys_move_between_matches(page: Page, tmp_path: Path) -> None:
    deep = [py(f"call{i}") for i in range(80)]
    capture = Capture().add([py("big")], 9000).add([py("a"), py("needle")], 999)
    page.open(export(capture.add([*deep, py("needle")]).write(tmp_path / "x.data"), "x.html"))
    page.search("needle")
    page.press("Enter")
    assert (page.text("#next-match"), page.focused()) == ("1 of 2", "flame")
    assert page.detail().endswith("999 samples)")
    # The second is out of sight, and far narrower than a pixel.
    page.press("n")
    assert page.detail() == "needle · /srv/app.py:1 · 0.0% (10.0 ms, 1 sample)"
    assert page.value("document.querySelector('#flame').scrollTop") > 500
    page.press("N", "3", "n")
    assert "needle" in page.focused()


@in_both_browsers
def test_range_selection(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    page.drag(0.695, 0.505)
    assert page.text("#selection") == "5 s to 7 s: 2.00 s, 200 samples"
    assert page.frame_at(0.1, 3).startswith("parse · /srv/app.py:30 · 100.0%")
    page.press("Shift+ArrowRight")
    assert page.text("#selection").startswith("5 s to 7.3 s")
    page.click("#reset-range")
    assert "1,000 samples" in page.text("#selection")


def test_filters_and_frames(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    page.choose("process", "100 python3 app.py")
    assert "880 samples" in page.text("#selection")
    page.choose("thread", "100 MainThread")
    assert "700 samples" in page.text("#selection")
    assert page.frame_at(0.1, 4).startswith("_PyEval_EvalFrameDefault")
    page.click("#frames button", "Python")
    assert page.frame_at(0.1, 4).startswith("Click a frame")
    page.click("#frames button", "All")
    assert page.frame_at(0.1, 1).startswith("_start")


def test_bottom_up_has_native_time_under_its_python_function(page: Page, site: Path) -> None:
    page.open(export(site, "x.html"))
    page.press("2", "ArrowDown", "ArrowRight")
    assert page.detail() == "pack · /srv/shop/views.py:30 · 25.0% (4.00 s)"
    page.press("Enter", "ArrowDown", "ArrowRight")
    assert page.detail() == "ping · /srv/shop/views.py:40 · 6.2% (1.00 s) · 25.0% of the zoom"


def test_the_keyboard_never_loses_its_place(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    page.press("ArrowDown", "ArrowDown")
    page.frame_at(0.9, 1)
    page.do("mouse.move", 1, 1)
    page.resize(1100)
    assert page.detail().startswith("handle")

    # Each of these removes or redraws the control that has the focus.
    page.press("Enter")
    page.click("#reset-zoom")
    assert page.focused() == "flame"
    page.drag(0.2, 0.6)
    page.click("#reset-range")
    assert page.focused() == "flame"
    page.press("3", "ArrowDown", "ArrowDown", "Enter", "f", "d")
    assert "parse" in page.focused()
    page.click("th button", "Total")
    page.press("Enter")
    assert page.focused() == "Total"
    page.click("#ranking button", "Packages")
    assert page.focused() == "Packages"
    page.press("/", "Escape")
    assert page.focused() == "table"
    page.press("4")
    assert page.focused() == "callers"
    page.press("?")
    assert page.is_shown("#help")
    page.press("Escape")
    assert page.focused() == "callers"


def test_a_narrow_window_shows_names_and_figures(page: Page, site: Path, tmp_path: Path) -> None:
    def is_whole(selector: str, width: int) -> bool:
        fits = page.call("(s) => (e => e.scrollWidth <= e.clientWidth)(document.querySelector(s))", selector)
        box = page.box(selector)
        return bool(fits and box["width"] > 100 and box["right"] <= width and box["bottom"] <= 720)

    long = Capture().add([py("long_" * 40, file="/srv" + "/directory" * 20 + "/app.py")])
    page.open(export(long.write(tmp_path / "long.data"), "x.html"))
    for width in (800, 380):
        page.resize(width)
        page.press("ArrowDown")
        assert page.text("#detail .figures") == "100.0% (10.0 ms, 1 sample)"
        assert is_whole("#detail .figures", width)
    page.open(export(site, "x.html"), "#tab=table&ranking=python")
    for width in (1000, 380):
        page.resize(width)
        assert is_whole("td.name", width)
        assert page.value("document.documentElement.scrollWidth") <= width


@in_both_browsers
def test_hostile_names(page: Page, hostile: Path) -> None:
    page.open(export(hostile, "x.html", "--hide", "</script>\x1b"))
    assert "</script>" in page.text("#facts") and "onerror=alert(2)" in page.text("#warnings")
    for position, name in enumerate(sorted(HOSTILE.values())):
        found = page.frame_at((position + 0.5) / len(HOSTILE), 1)
        assert found == f"{name} · {name}:1 · 11.1% (100 ms, 10 samples)"
    page.press("c", "3")
    page.click("#ranking button", "Python")
    assert {name for (name,) in page.table("Function")} == set(HOSTILE.values())
    assert page.value("[document.scripts.length, document.images.length]") == [0, 0]


def test_a_deep_graph_opens_at_my_code_or_where_it_branches(page: Page, tmp_path: Path) -> None:
    trunk = [py(f"call{i}", file="/usr/lib/python3/dist-packages/web.py") for i in range(60)]
    left, right = (py(name, file="/usr/lib/python3/dist-packages/web.py") for name in ("left", "right"))
    capture = Capture().add([*trunk, left, *trunk]).add([*trunk, right])
    page.open(export(capture.write(tmp_path / "x.data"), "x.html"))
    assert page.frame_at(0.9, 5).startswith("right")
    capture = Capture().add([py("main"), *trunk, py("view"), *trunk], 3).add([py("main"), left], 2)
    page.open(export(capture.write(tmp_path / "x.data"), "x.html"))
    assert page.frame_at(0.1, 4).startswith("view")
    page.click("#flame button", "58 rows above")
    assert page.frame_at(0.1, 1).startswith("main")


def test_an_empty_capture(page: Page, tmp_path: Path) -> None:
    page.open(export(Capture().write(tmp_path / "x.data"), "x.html"))
    page.press("ArrowDown", "Enter", "2", "3", "ArrowDown", "c", "n")
    assert page.text("#title") == "No samples"


def test_a_hundred_thousand_stacks(page: Page, tmp_path: Path) -> None:
    page.open(export(planted.large().write(tmp_path / "x.data"), "x.html"))
    page.press("2")
    assert page.frame_at(0.5, 0) == "all · 100.0% (100 s, 100,000 samples)"
    page.drag(0.1005, 0.3495)
    assert page.text("#selection") == "10 s to 35 s: 25.0 s, 25,000 samples"
