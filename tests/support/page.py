"""The HTML page as its user has it: a mouse, keys, and what is on the screen."""

import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

in_both_browsers = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)

ROW = 18
PIXEL = """(selector, fraction, y) => {
    const canvas = document.querySelector(selector);
    return [...canvas.getContext("2d").getImageData(canvas.width * fraction, y, 1, 1).data].slice(0, 3);
}"""
LEGEND = """() => Object.fromEntries([...document.querySelectorAll("#legend li")].map((item) => [
    item.textContent, getComputedStyle(item.firstChild).backgroundColor.match(/\\d+/g).map(Number)]))"""
TABLE = """(scope) => {
    const titles = [...document.querySelectorAll(`${scope} th`)].map((cell) => cell.textContent);
    return [...document.querySelectorAll(`${scope} tbody tr`)].map((row) =>
        Object.fromEntries([...row.cells].map((cell, i) => [titles[i], cell.textContent])));
}"""
BOX = """(selector, text) => {
    const element = [...document.querySelectorAll(selector)].find((e) => e.textContent.includes(text));
    if (text) element.scrollIntoView({block: "nearest"});
    return element.getBoundingClientRect().toJSON();
}"""


class Page:
    def __init__(self, browser: Callable[..., Any]) -> None:
        self.browser = browser

    def call(self, function: str, *args: object) -> Any:
        return self.browser("evaluate", f"({function})(...{json.dumps(args)})")

    def value(self, expression: str) -> Any:
        return self.browser("evaluate", expression)

    def open(self, path: Path, fragment: str = "") -> None:
        self.browser("open", path.as_uri() + fragment)
        self._await_load()

    def reload(self) -> None:
        self.browser("reload")
        self._await_load()

    def _await_load(self) -> None:
        deadline = time.monotonic() + 30
        while (title := self.text("#title")) == "Loading…":
            assert time.monotonic() < deadline
            time.sleep(0.02)
        assert "cannot be shown" not in title

    def do(self, method: str, *args: object) -> None:
        self.browser(method, *args)
        self.value("new Promise((done) => requestAnimationFrame(() => done()))")

    def go(self, steps: int) -> None:
        """Back, or forward."""
        moved = "addEventListener('popstate', () => done(), {once: true})"
        self.do("evaluate", f"new Promise((done) => {{ {moved}; history.go({steps}); }})")

    def press(self, *keys: str) -> None:
        for key in keys:
            self.do("keyboard.press", key)

    def resize(self, width: int, height: int = 720) -> None:
        self.do("setViewportSize", {"width": width, "height": height})
        self.do("evaluate", "0")

    def text(self, selector: str) -> Any:
        return self.call("(s) => document.querySelector(s).innerText", selector)

    def is_shown(self, selector: str) -> Any:
        return self.call("(s) => document.querySelector(s).getClientRects().length > 0", selector)

    def box(self, selector: str, text: str = "") -> Any:
        return self.call(BOX, selector, text)

    def click(self, selector: str, text: str = "") -> None:
        box = self.box(selector, text)
        self._click_at(box["x"] + min(box["width"] / 2, 30), box["y"] + box["height"] / 2)

    def _click_at(self, x: float, y: float) -> None:
        self.browser("mouse.move", x, y)
        self.browser("mouse.down")
        self.do("mouse.up")

    def _point(self, selector: str, fraction: float, y: float) -> tuple[float, float]:
        box = self.box(selector)
        return box["x"] + fraction * box["width"], box["y"] + y

    def detail(self) -> Any:
        return self.value(
            "[...document.querySelector('#detail').children].map((e) => e.textContent).join(' · ')"
        )

    def frame_at(self, fraction: float, depth: int, graph: str = "#flame") -> Any:
        self.do("mouse.move", *self._point(f"{graph} canvas", fraction, (depth + 0.5) * ROW))
        return self.detail()

    def click_frame(self, fraction: float, depth: int, graph: str = "#flame") -> None:
        self._click_at(*self._point(f"{graph} canvas", fraction, (depth + 0.5) * ROW))

    def _meaning(self, canvas: str, fraction: float, y: int) -> str:
        """What the legend calls the colour of a pixel."""
        pixel = self.call(PIXEL, canvas, fraction, y)
        distances = {name: math.dist(colour, pixel) for name, colour in self.legend().items()}
        return " or ".join(name for name, distance in distances.items() if distance < 4)

    def meaning_at(self, fraction: float, depth: int) -> str:
        return self._meaning("#flame canvas", fraction, depth * ROW + 1)

    def meaning_on_timeline(self, fraction: float, y: int = 25) -> str:
        return self._meaning("#timeline", fraction, y)

    def hue_at(self, fraction: float, depth: int) -> str:
        """The strongest channel, or "grey"."""
        pixel = self.call(PIXEL, "#flame canvas", fraction, depth * ROW + 1)
        return "grey" if max(pixel) - min(pixel) < 20 else ["red", "green", "blue"][pixel.index(max(pixel))]

    def legend(self) -> Any:
        return self.call(LEGEND)

    def drag(self, start: float, end: float, canvas: str = "#timeline") -> None:
        self.browser("mouse.move", *self._point(canvas, start, 20))
        self.browser("mouse.down")
        for fraction in ((start + end) / 2, end):
            self.do("mouse.move", *self._point(canvas, fraction, 20))
        self.do("mouse.up")

    def swipe(self, start: float, end: float) -> None:
        """Over the timeline, with a finger."""
        self.do(
            "touch", [self._point("#timeline", start + (end - start) * step / 4, 20) for step in range(5)]
        )

    def switch(self, reading: str) -> None:
        self.call("() => void (document.body.dataset.old = 1)")
        self.choose("reading", reading)
        deadline = time.monotonic() + 30
        while self.value("'old' in document.body.dataset"):
            assert time.monotonic() < deadline

    def search(self, query: str) -> Any:
        if self.focused() == "search":
            self.browser("keyboard.press", "Escape")
        self.browser("keyboard.press", "/")
        self.do("keyboard.insertText", query)
        return self.text("#matched")

    def choose(self, menu: str, label: str) -> None:
        pick = """(id, label) => {
            const menu = document.getElementById(id);
            menu.value = [...menu.options].find((option) => option.text === label).value;
            menu.dispatchEvent(new Event("change"));
        }"""
        self.do("evaluate", f"({pick})(...{json.dumps([menu, label])})")

    def focused(self) -> Any:
        """The id of the element with the keyboard's focus, or else its text."""
        return self.value("document.activeElement.id || document.activeElement.textContent")

    def table(self, *titles: str, scope: str = "main > :not([hidden])") -> list[tuple[str, ...]]:
        return [tuple(row.get(title, "") for title in titles) for row in self.call(TABLE, scope)]
