"""Which text --annotate believes, for captures with and without digests."""

import dataclasses
import os

import pytest
from support import capture as c
from support.product import run

RIGHT = "import x\n@cached(\n  1)\nasync def total():\n    pass  # right\n"


def old_file(path, text):
    path.write_text(text)
    os.utime(path, ns=(c.STARTED, c.STARTED))
    return path


@pytest.mark.parametrize(
    ("text", "is_shown"),
    [
        (RIGHT, True),
        (RIGHT.replace("\n", "\r\n"), True),
        ("\n" + RIGHT, False),
        (RIGHT.replace("total", "totals"), False),
        ("import x\ndef total():\n", False),
    ],
)
def test_without_a_digest_the_function_must_be_defined_at_its_line(text, is_shown, tmp_path):
    path = old_file(tmp_path / "cart.py", text)
    capture = c.Capture(version=1).add([c.py("Cart.total", 5, str(path), 2)]).write(tmp_path / "x.data")
    report = run("report", capture, "--annotate", "total").stdout
    assert ("def total" in report) == is_shown
    assert ("does not define" in report) != is_shown


def test_without_a_digest_a_path_in_a_container_needs_a_chosen_tree(tmp_path):
    path = old_file(tmp_path / "cart.py", RIGHT)
    thread = c.Thread(c.Process(7, container="c0ffee"), 7)
    capture = c.Capture().add([c.py("total", 5, str(path), 2)], thread=thread).write(tmp_path / "x.data")
    assert "# right" not in run("report", capture, "--annotate", "total").stdout
    assert "# right" in run("report", capture, "--annotate", "total", "--source-dir", tmp_path).stdout


def test_two_versions_of_a_file_are_not_listed_as_one(tmp_path):
    frame = c.py("total", 5, str(old_file(tmp_path / "cart.py", RIGHT)), 2)
    capture = c.Capture().add([dataclasses.replace(frame, source="a" * 32)])
    capture.add([dataclasses.replace(frame, source="b" * 32)], thread=c.Thread(c.Process(7), 7))
    report = run("report", capture.write(tmp_path / "x.data"), "--annotate", "total").stdout
    assert "# right" not in report
    assert "not the same in all samples" in report
