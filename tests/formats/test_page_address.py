"""The page keeps its view in the URL's fragment."""

from pathlib import Path
from urllib.parse import urlencode

from formats import planted
from formats.planted import export
from support.capture import py
from support.page import Page, in_both_browsers

SCREEN = """() => [
    ...["#status", "#headline", "main"].map((s) => document.querySelector(s).innerText),
    ...[...document.querySelectorAll("[aria-pressed=true], nav select, #search")].map((e) => e.value),
    document.querySelector("#lines").checked,
    document.querySelector("#functions:not([hidden]) [aria-sort]")?.textContent ?? "",
    document.documentElement.className,
]"""


@in_both_browsers
def test_reload_keeps_every_choice_and_back_undoes_one(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    screens = [page.call(SCREEN)]
    for step in (
        lambda: page.click_frame(0.2, 3),
        lambda: page.drag(0.105, 0.595),
        lambda: page.choose("thread", "100 MainThread"),
        lambda: page.search("render"),
        lambda: page.click("#lines"),
        lambda: page.click("#frames button", "All"),
        lambda: page.press("3"),
        lambda: page.click("#ranking button", "Python"),
        lambda: page.click("th button", "Line"),
        lambda: page.press("d"),
    ):
        step()
        assert page.call(SCREEN) not in screens
        screens.append(page.call(SCREEN))
    page.reload()
    for screen in reversed(screens[1:]):
        assert page.call(SCREEN) == screen
        page.go(-1)
    assert page.call(SCREEN) == screens[0]
    page.go(1)
    assert page.text("#zoomed") == "Zoomed to Page.render: 50.0%"


def test_a_link_means_the_same_code_in_another_profile(page: Page, shop: Path, site: Path) -> None:
    page.open(export(shop, "x.html"))
    page.click_frame(0.6, 3)
    fragment = page.value("location.hash")
    # More samples, met in another order.
    other = planted.shop().add([py("first"), py("second")], 1000).write(shop)
    page.open(export(other, "x.html", "--time", "4,20"), fragment)
    assert page.text("#zoomed") == "Zoomed to parse: 12.5%"
    page.open(export(site, "x.html"), fragment)
    assert not page.is_shown("#zoom") and "frame to zoom to" in page.text("#unmet")


def test_a_bad_fragment_changes_nothing(page: Page, shop: Path) -> None:
    page.open(export(shop, "x.html"))
    names = "tab frames lines idle side widths process thread time zoom search function ranking sort theme"
    for text in ("<img src=x onerror=alert(1)>", "__proto__", "1e999,-1", "down.all.holders.0.9e99.z", "%"):
        fragment = urlencode(dict.fromkeys(names.split(), text)) + "&%ff=%&constructor=1"
        changed = "addEventListener('hashchange', () => done(), {once: true})"
        page.do("evaluate", f"new Promise((done) => {{ {changed}; location.hash = '{fragment}'; }})")
        assert page.value("document.querySelector('#search').value") == text
        assert "1,000 samples" in page.text("#selection") and "does not have" in page.text("#unmet")
        page.press("3", "4")
    assert page.value("document.images.length") == 0
