"""The page's source view."""

from pathlib import Path

from support import capture as c
from support.page import Page, in_both_browsers
from support.product import run

TEXT = "def outer():\n    inner(lambda: 1)  # </script><b>\ndef inner(job):\n    job()\n"


@in_both_browsers
def test_each_line_has_its_share_and_only_on_request(page: Page, tmp_path: Path) -> None:
    (tmp_path / "job.py").write_text(TEXT)
    (tmp_path / "other.py").write_text("# not what ran\n\n")
    stack = [c.py("outer", 2, "/srv/job.py"), c.py("inner", 4, "/srv/job.py", 3)]
    capture = c.Capture().add(stack, 2).add([*stack, c.py("<lambda>", 2, "/srv/job.py", 2)], 6)
    path = capture.add([c.py("gone", 2, "/srv/other.py")], 2).write(tmp_path / "x.data")

    run("export", path, "-o", tmp_path / "plain.html")
    page.open(tmp_path / "plain.html", "#tab=source")
    assert not page.is_shown("#source-button")
    assert not page.is_shown("#listing")

    run("export", path, "--source", "--source-dir", tmp_path, "-o", tmp_path / "x.html")
    page.open(tmp_path / "x.html")
    page.click("#tab button", "Source")
    assert page.table("Self", "Total", "Line", "Source") == [
        ("", "", "1", "def outer():"),
        ("60.0%", "80.0%", "2", "    inner(lambda: 1)  # </script><b>"),
        ("", "", "3", "def inner(job):"),
        ("20.0%", "80.0%", "4", "    job()"),
    ]
    page.choose("file", "20.0% /srv/other.py")
    assert page.table("Self", "Line", "Source") == [("20.0%", "2", "")]
    assert "does not define" in page.text("#source-note")
    page.go(-1)
    assert len(page.table("Line")) == 4


def test_only_the_page_takes_source(tmp_path: Path) -> None:
    path = c.Capture().add([c.py("f")]).write(tmp_path / "x.data")
    assert "only html" in run("export", path, "--source", "-f", "folded", check=False).stderr
