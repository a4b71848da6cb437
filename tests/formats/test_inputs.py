"""Several captures as one, gzip, standard input and folded text."""

import gzip
from pathlib import Path

import pytest
from formats.planted import as_json, export, folded, run
from support.capture import MS, STARTED, Capture, py

SPY = (
    'process 7:"python app.py";thread (7): MainThread;<module> (app.py:9);dumps (json/__init__.py:231) 30\n'
    'process 7:"python app.py";thread (8);work (shop/jobs.py:4);get (django/db/query.py:5) 10\n'
)


def piped(path: Path, *args: object) -> str:
    with path.open("rb") as source:
        return run(*args, stdin=source).stdout


def test_several_captures_are_one_recording(tmp_path: Path) -> None:
    for hour, name in enumerate("abcd"):
        capture = Capture(started=STARTED + hour * 3600 * 10**9).add([py("steady")], 1000)
        capture.add([py("growing")], 500 if name < "c" else 1500).write(tmp_path / name)
    a, b, c, d = (tmp_path / name for name in "abcd")
    assert folded(c, a) == {"steady (/srv/app.py:2)": 2000, "growing (/srv/app.py:2)": 2000}
    assert "40.0 s of CPU time (1.00 cores)" in run("report", c, a).stdout
    assert "growing" in run("diff", a, b, "--versus", c, d, "--fail-above", 5, status=3).stderr
    assert "--versus" in run("diff", a, b, c, status=2).stderr
    assert "given twice" in run("report", a, a, status=2).stderr
    assert "use --since" in run("report", a, b, "--time", "1,2", status=1).stderr
    faster = Capture(period=MS).add([py("steady")]).write(tmp_path / "faster")
    assert "at 1000 Hz and the captures before it at 100 Hz" in run("report", a, faster, status=1).stderr


def test_gzip_and_standard_input(shop: Path, tmp_path: Path) -> None:
    (packed := tmp_path / "shop.gz").write_bytes(gzip.compress(shop.read_bytes()))
    expected = run("report", shop).stdout
    assert (
        run("report", packed).stdout == piped(packed, "report", "-") == piped(shop, "report", "-") == expected
    )
    assert "Nothing changed" in piped(packed, "diff", shop, "-")
    packed.write_bytes(packed.read_bytes()[:-20])
    assert "gzip compression is damaged" in run("report", packed, status=1).stderr


@pytest.mark.parametrize("name", ["shop", "waiting", "contended"])
def test_our_folded_text_reads_back(name: str, request: pytest.FixtureRequest) -> None:
    capture = request.getfixturevalue(name)
    text = export(capture, "x.folded")
    assert folded(text) == folded(capture)

    def figures(path: Path) -> object:
        report = as_json("report", path)
        return (
            report["mode"],
            report["split"],
            {(f["name"], f["kind"], f["self"]) for f in report["functions"]},
        )

    assert figures(text) == figures(capture)


@pytest.mark.parametrize(
    "text",
    [
        SPY,
        SPY.replace("\n", "\r"),
        SPY.replace("\n", "\r\n"),
        "\ufeff" + SPY,
        f"# a note\n\n{SPY} \n",
        SPY.rstrip(),
        SPY.replace(") 3", ")\t3"),
    ],
    ids=["plain", "cr", "crlf", "bom", "comments", "unended", "tab"],
)
def test_py_spy(tmp_path: Path, text: str) -> None:
    (path := tmp_path / "spy.txt").write_bytes(text.encode())
    report = as_json("report", path)
    assert [(row["name"], row["charged"], row["mostly_in"]) for row in report["mine"]["lines"]] == [
        ("<module>", 30, "dumps (json)"),
        ("work", 10, "get (django)"),
    ]
    assert [(thread["pid"], thread["tid"]) for thread in report["threads"]] == [(7, 7), (7, 8)]


def test_folded_text_claims_no_time(shop: Path, tmp_path: Path) -> None:
    (path := tmp_path / "spy.txt").write_text(SPY)
    text = run("report", path, "--table", "all").stdout + run("diff", path, path).stdout
    assert "40 samples" in text and " ms" not in text and "cores" not in text and "1970" not in text
    assert as_json("report", path)["time_ns"] is None
    assert "has no times" in run("export", path, "-f", "firefox", status=1).stderr
    assert "has no times" in run("report", path, "--time", "1,2", status=1).stderr
    assert "read them apart" in run("report", path, shop, status=1).stderr
    assert "no rate to compare" in run("diff", path, shop, status=1).stderr
    path.write_text(SPY + "f (a.py:1) 1.5\n")
    assert f"line 3 of {path} is not a folded stack" in run("report", path, status=1).stderr
