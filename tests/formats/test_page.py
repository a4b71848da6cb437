"""The HTML page, used with a mouse and keys in headless Chromium."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from formats import planted
from formats.planted import HOSTILE, as_json, export, run
from support.browser import Browser
from support.capture import Capture, py

ROW = 18


class Page:
    def __init__(self, browser: Browser) -> None:
        self.browser = browser

    def open(self, path: Path) -> None:
        self.browser("open", path.as_uri())
        self.browser("waitForSelector", "#legend li")

    def do(self, method: str, *args: object) -> None:
        self.browser(method, *args)
        self.browser("evaluate", "new Promise(requestAnimationFrame)")

    def press(self, *keys: str) -> None:
        for key in keys:
            self.do("keyboard.press", key)

    def text(self, selector: str) -> Any:
        return self.browser("innerText", selector)

    def point(self, selector: str, fraction: float, y: float) -> tuple[float, float]:
        box = self.browser(
            "evaluate", f"document.querySelector('{selector}').getBoundingClientRect().toJSON()"
        )
        return box["x"] + fraction * box["width"], box["y"] + y

    def frame_at(self, fraction: float, depth: int, action: str = "mouse.move") -> Any:
        self.do(action, *self.point("#flame-canvas", fraction, (depth + 0.5) * ROW))
        return self.text("#detail")

    def colour_at(self, fraction: float, depth: int) -> str:
        """The strongest channel, or "grey"."""
        read = """([fraction, y]) => {
            const canvas = document.querySelector("#flame-canvas");
            return [...canvas.getContext("2d").getImageData(canvas.width * fraction, y, 1, 1).data];
        }"""
        pixel = self.browser("evaluate", f"({read})({[fraction, depth * ROW + 2]})")[:3]
        return "grey" if max(pixel) - min(pixel) < 20 else ["red", "green", "blue"][pixel.index(max(pixel))]

    def drag(self, start: float, end: float) -> None:
        self.do("mouse.move", *self.point("#timeline", start, 20))
        self.do("mouse.down")
        self.do("mouse.move", *self.point("#timeline", end, 20))
        self.do("mouse.up")

    def table(self) -> Any:
        return self.browser(
            "evaluate",
            "[...document.querySelectorAll('tbody tr')].map(r => [...r.cells].map(c => c.textContent))",
        )


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    yield Page(browser)
    assert browser("problems") == []


def test_zoom_and_colours(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    assert page.frame_at(0.5, 0) == "all · 100.0% (10.0 s, 1,000 samples)"
    assert [page.colour_at(0.48, depth) for depth in (3, 4, 5)] == ["blue", "green", "red"]
    assert page.frame_at(0.6, 3, "mouse.click") == "parse · /srv/app.py:30 · 20.0% (2.00 s, 200 samples)"
    assert page.frame_at(0.02, 5).startswith("memcpy · libc.so.6 · 20.0%")
    page.press("Escape")
    assert page.frame_at(0.02, 3).startswith("Page.render")


def test_search(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    for query, result in {
        "DEFLATE": "33.0% matched",
        "parse": "20.0% matched",
        "app (v2)": "12.0% matched",
        "/^pa(ck|rse)$/": "38.0% matched",
        "/(/": "Not a regular expression",
        "": "",
    }.items():
        page.do("fill", "#search", query)
        assert page.text("#matched") == result


def test_range_selection(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    page.drag(0.695, 0.505)
    assert page.text("#selection") == "5 s to 7 s: 2.00 s, 200 samples"
    assert page.frame_at(0.1, 3).startswith("parse · /srv/app.py:30 · 100.0%")
    page.press("Shift+ArrowRight")
    assert page.text("#selection").startswith("5 s to 7.3 s")
    page.do("click", "#reset-range")
    assert "1,000 samples" in page.text("#selection")


def test_a_range_cuts_a_span(page: Page, waiting: Path) -> None:
    page.open(export(waiting, "x.html"))
    page.drag(0.205, 0.595)
    assert page.frame_at(0.9, 2) == "nap · /srv/app.py:1 · 75.0% (3.00 s)"
    assert "Sleeping" in page.text("#legend")


def test_filters_and_frames(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    page.do("selectOption", "#process", {"label": "100 python3 app.py"})
    assert "880 samples" in page.text("#selection")
    page.do("selectOption", "#thread", {"label": "100 MainThread"})
    assert "700 samples" in page.text("#selection")
    assert page.frame_at(0.1, 4).startswith("_PyEval_EvalFrameDefault")
    page.do("click", "#frames >> text=Python")
    assert page.frame_at(0.1, 4).startswith("Click a frame")
    page.do("click", "#frames >> text=All")
    assert page.frame_at(0.1, 1).startswith("_start")


def test_keyboard_bottom_up_and_theme(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    page.press("2", "ArrowDown", "ArrowRight")
    assert page.text("#detail").startswith("deflate · libz.so.1 · 33.0%")
    page.press("Enter", "l", "ArrowDown")
    assert page.text("#detail") == "pack:41 · /srv/app.py:41 · 18.0% (1.80 s, 180 samples) · 54.5% of deflate"
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.browser("evaluate", background)
    page.press("d", "?")
    assert page.browser("evaluate", background) != light and page.browser("isVisible", "#help")


def test_the_table(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    page.press("3")
    assert page.table()[0] == [
        "50.0%",
        "5.00 s",
        "50.0%",
        "30.0%",
        "15.0%",
        "5.0%",
        "Page.render",
        "/srv/app.py:22",
    ]
    page.do("click", "tbody tr")
    assert [(row[0], row[-2]) for row in page.table()[1:3]] == [("30.0%", "line 22"), ("20.0%", "line 23")]
    page.do("click", "th >> text=Total")
    assert page.table()[0][2] == "70.0%"


@pytest.mark.parametrize("name", ["shop", "waiting", "contended"])
def test_the_table_agrees_with_report(page: Page, name: str, request: pytest.FixtureRequest) -> None:
    capture = request.getfixturevalue(name)
    report = as_json("report", capture)
    page.open(export(capture, "x.html"))
    page.press("3")

    def share(value: int) -> str:
        return f"{100 * value / report['total']:.1f}%" if value else ""

    assert {row[-2]: (row[0], row[2]) for row in page.table()} == {
        f["name"]: (share(f["self"]), share(f["total"])) for f in report["functions"]
    }


def test_hostile_names(page: Page, hostile: Path) -> None:
    page.open(export(hostile, "x.html"))
    assert "</script>" in page.text("#facts") and "onerror=alert(2)" in page.text("#warnings")
    for position, name in enumerate(sorted(HOSTILE.values())):
        assert (
            page.frame_at((position + 0.5) / len(HOSTILE), 1)
            == f"{name} · {name}:1 · 11.1% (100 ms, 10 samples)"
        )
    page.press("3")
    assert {row[-2] for row in page.table()} == set(HOSTILE.values())
    assert page.browser("evaluate", "[document.scripts.length, document.images.length]") == [2, 0]


def test_a_deep_graph_opens_where_it_branches(page: Page, tmp_path: Path) -> None:
    trunk = [py(f"call{i}") for i in range(60)]
    capture = Capture().add([*trunk, py("left"), *trunk]).add([*trunk, py("right")])
    page.open(export(capture.write(tmp_path / "x.data"), "x.html"))
    assert page.frame_at(0.9, 4).startswith("right")


def test_an_empty_capture(page: Page, tmp_path: Path) -> None:
    page.open(export(Capture().write(tmp_path / "x.data"), "x.html"))
    page.press("ArrowDown", "Enter", "2", "3")
    assert page.text("#title") == "No samples"


def test_a_hundred_thousand_stacks(page: Page, tmp_path: Path) -> None:
    page.open(export(planted.large().write(tmp_path / "x.data"), "x.html"))
    page.press("2")
    assert page.frame_at(0.5, 0) == "all · 100.0% (100 s, 100,000 samples)"
    page.drag(0.1005, 0.3495)
    assert page.text("#selection") == "10 s to 35 s: 25.0 s, 25,000 samples"


def test_a_diff_is_red_and_blue(page: Page, tmp_path: Path) -> None:
    for name, counts in {"before": (1000, 2000, 6000), "after": (2000, 1000, 6000)}.items():
        capture = Capture()
        for function, count in zip(("a_slower", "b_faster", "c_same"), counts, strict=True):
            capture.add([py(function, file=f"/{name}/app.py")], count)
        capture.write(tmp_path / name)
    run("diff", "before", "after", "-o", "x.html", cwd=tmp_path)
    page.open(tmp_path / "x.html")
    assert [page.colour_at(fraction, 1) for fraction in (0.2, 0.3, 0.9)] == ["red", "blue", "grey"]
    assert page.frame_at(0.2, 1) == "a_slower · /after/app.py:1 · 10.0 s → 20.0 s: +100.0%, slower"
    page.do("click", "#side >> text=Before")
    assert page.frame_at(0.2, 1) == "b_faster · /after/app.py:1 · 20.0 s → 10.0 s: −50.0%, faster"
    page.press("3")
    assert [(row[0], row[-2]) for row in page.table()] == [
        ("+11.1%", "a_slower"),
        ("~+0.0%", "c_same"),
        ("−11.1%", "b_faster"),
    ]
