"""The page that `diff` writes."""

from pathlib import Path

import pytest
from formats.planted import as_json, run
from support.capture import Capture, py
from support.page import Page, in_both_browsers

# Samples before and after, by function and line.
COUNTS = {
    ("a_slower", 2): (1500, 1500),
    ("a_slower", 3): (500, 1400),
    ("b_gone", 2): (1000, 0),
    ("c_same", 2): (7000, 7000),
}


@pytest.fixture
def pair(tmp_path: Path) -> list[Path]:
    """Each capture does the same mix of work in every hundredth of its length."""
    for side, name in enumerate(("before", "after")):
        capture = Capture()
        for _ in range(100):
            for (function, line), counts in COUNTS.items():
                capture.add([py(function, line, f"/{name}/app.py")], counts[side] // 100)
        capture.write(tmp_path / name)
    run("diff", "before", "after", "-o", "x.html", cwd=tmp_path)
    return [tmp_path / "before", tmp_path / "after"]


@in_both_browsers
def test_the_graph_shows_what_is_slower_and_what_is_gone(page: Page, pair: list[Path]) -> None:
    page.open(pair[0].with_name("x.html"))
    assert [page.hue_at(fraction, 1) for fraction in (0.2, 0.28, 0.9)] == ["red", "blue", "grey"]
    assert page.frame_at(0.2, 1) == "a_slower · /after/app.py:1 · 20.0 s → 29.0 s: +45.0%, slower"
    assert page.frame_at(0.28, 1) == "b_gone · /after/app.py:1 · 10.0 s → 0 s: gone, faster"
    page.click("#widths button", "After")
    assert page.frame_at(0.28, 1).startswith("a_slower")
    page.click("#widths button", "Before")
    assert page.frame_at(0.22, 1).startswith("b_gone")


def test_the_headline_and_the_table(page: Page, pair: list[Path]) -> None:
    page.open(pair[0].with_name("x.html"), "#tab=table&widths=after&ranking=python")
    assert "a_slower +9.0%" in page.text("#headline") and "b_gone −10.0% (gone)" in page.text("#headline")
    rows = page.table("Impact", "Function", "Line that changed most")
    # Line 2 of a_slower is its hottest, and did not change.
    assert rows == [
        ("−10.0%", "b_gone", "/after/app.py:2"),
        ("+9.0%", "a_slower", "/after/app.py:3"),
        ("~+0.0%", "c_same", ""),
    ]
    assert {name: impact.startswith("~") for impact, name, _ in rows} == {
        f["name"]: f["self"]["verdict"] == "noise" for f in as_json("diff", *pair)["functions"]
    }


def test_my_function_leads_when_a_library_does_the_work(page: Page, tmp_path: Path) -> None:
    library = "/usr/lib/python3/dist-packages/orm.py"
    for name, calls in {"before": 1, "after": 2}.items():
        capture = Capture()
        for _ in range(20):
            capture.add([py("other", 21, first_line=20)], 300)
            for step in range(100):
                capture.add([py("view", 5), py(f"step{step}", file=library)], calls)
        capture.write(tmp_path / name)
    run("diff", "before", "after", "-o", "x.html", cwd=tmp_path)
    page.open(tmp_path / "x.html", "#tab=table")
    assert page.table("Impact", "Function", "Line that changed most")[0] == (
        "+25.0%",
        "view",
        "/srv/app.py:5",
    )
    overall, leader = page.text("#headline dd").splitlines()
    assert "view" in leader and {overall, leader} <= set(
        run("diff", "before", "after", cwd=tmp_path).stdout.splitlines()
    )


def test_the_root_has_the_headlines_change_and_the_rest_is_marked(page: Page, tmp_path: Path) -> None:
    (tmp_path / "a").write_text("".join(f"{name} (a.py:1) 4000\n" for name in "fgh"))
    (tmp_path / "b").write_text("f (a.py:1) 4000\ng (a.py:1) 3000\nh (a.py:1) 3000\n")
    run("diff", "a", "b", "-o", "x.html", cwd=tmp_path)
    page.open(tmp_path / "x.html")
    assert page.frame_at(0.5, 0) == "all · " + run("diff", "a", "b", cwd=tmp_path).stdout.splitlines()[0]
    assert page.detail().endswith("(-17%)")
    assert page.frame_at(0.1, 1).endswith("4,000 samples → 5,333 samples (scaled): +33.3%, slower")
