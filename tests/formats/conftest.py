from collections.abc import Iterator
from pathlib import Path

import pytest
from formats import planted, planted_site
from support.browser import Browser
from support.firefox import Firefox
from support.page import Page
from support.tmux import Terminal


@pytest.fixture
def shop(tmp_path: Path) -> Path:
    return planted.shop().write(tmp_path / "shop.data")


@pytest.fixture
def waiting(tmp_path: Path) -> Path:
    return planted.waiting().write(tmp_path / "waiting.data")


@pytest.fixture
def contended(tmp_path: Path) -> Path:
    return planted.contended().write(tmp_path / "contended.data")


@pytest.fixture
def hostile(tmp_path: Path) -> Path:
    return planted.hostile().write(tmp_path / "hostile.data")


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture(scope="session")
def firefox(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Firefox]:
    firefox = Firefox(tmp_path_factory.mktemp("firefox"))
    yield firefox
    firefox.close()


@pytest.fixture
def page(request: pytest.FixtureRequest) -> Iterator[Page]:
    """In Chromium, or in each browser for a test marked `in_both_browsers`."""
    browser = request.getfixturevalue("firefox" if getattr(request, "param", "") == "firefox" else "browser")
    yield Page(browser)
    assert browser("problems") == []


@pytest.fixture
def site(tmp_path: Path) -> Path:
    return planted_site.site().write(tmp_path / "site.data")


@pytest.fixture
def terminal(tmp_path: Path) -> Iterator[Terminal]:
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.close()
