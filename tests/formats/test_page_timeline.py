"""The page's timeline: spans, times of day, and what it costs to export."""

import resource
import subprocess
from pathlib import Path

from formats.planted import export, run
from support.capture import MS, STARTED, Capture, py
from support.page import Page
from support.product import PLAIN_PYEBPF

RECORD_LABELS = """() => {
    const draw = CanvasRenderingContext2D.prototype.fillText;
    window.labels = new Set();
    CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
        if (this.canvas.id === "timeline") labels.add(text);
        draw.call(this, text, ...rest);
    };
}"""


def test_a_range_cuts_a_span(page: Page, waiting: Path) -> None:
    page.open(export(waiting, "x.html"))
    page.drag(0.205, 0.595)
    assert page.frame_at(0.9, 2) == "nap · /srv/app.py:1 · 75.0% (3.00 s)"


def test_a_history_has_times_of_day(page: Page, tmp_path: Path) -> None:
    """Two hours from 00:00 UTC. At 01:00 UTC the clocks of central Europe go from 02:00 to 03:00."""
    (history := tmp_path / "history").mkdir()
    for hour, name in enumerate(("early", "late")):
        capture = Capture(period=1000 * MS, started=(1_711_843_200 + 3600 * hour) * 1000 * MS)
        capture.add([py(name)], 3600).write(history / f"pyebpf-20240331T0{hour}0000.000Z.data")
    run("export", history, "-o", tmp_path / "x.html", env={"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"})
    page.open(tmp_path / "x.html")
    page.call(RECORD_LABELS)
    page.drag(0.2505, 0.6245)
    assert page.text("#selection").startswith("01:30:00 to 03:15:00: 2700 s")
    assert page.frame_at(0.9, 1).startswith("late · /srv/app.py:1 · 33.3%")
    labels = page.value("[...labels]")
    assert {"01:00", "01:30", "03:00", "03:30"} <= set(labels) and "02:30" not in labels


def test_captures_in_any_order_share_one_timeline(page: Page, tmp_path: Path) -> None:
    late = Capture(started=STARTED + 6000 * MS).add([py("late")], 400).write(tmp_path / "late")
    early = Capture().add([py("early")], 600).write(tmp_path / "early")
    run("export", late, early, "-o", tmp_path / "x.html")
    page.open(tmp_path / "x.html", "#time=5,9")
    assert page.frame_at(0.1, 1) == "early · /srv/app.py:1 · 25.0% (1.00 s, 100 samples)"


def test_folded_text_is_shown_no_times(page: Page, tmp_path: Path) -> None:
    for name, count in {"a": 1000, "b": 3000}.items():
        (tmp_path / name).write_text(f"slow (app.py:2) {count}\nsteady (app.py:9) 3000\n")
    page.open(export(tmp_path / "a", "x.html"))
    assert page.frame_at(0.1, 1).endswith("25.0% (1,000 samples)") and not page.is_shown("#timeline")
    page.press("3")
    assert page.table("Amount") == [("3,000 samples",), ("1,000 samples",)]
    run("diff", "a", "b", "-o", "x.html", cwd=tmp_path)
    page.open(tmp_path / "x.html")
    assert page.frame_at(0.1, 1).endswith("1,000 samples → 3,000 samples: +200.0%, slower")
    assert page.frame_at(0.1, 0) == "all · Slower overall: from 4000 to 6000 samples (+50%)"


def test_memory_does_not_follow_the_samples(tmp_path: Path) -> None:
    """In memory, these samples would take 16 MB."""
    capture = Capture()
    for _ in range(20):
        capture.add([py("work")], 20_000).flush()
    path = capture.write(tmp_path / "x.data")

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (12 << 20, 12 << 20))

    subprocess.run([PLAIN_PYEBPF, "export", path, "-o", tmp_path / "x.html"], preexec_fn=limit, check=True)
