"""Events and memory in the page and in diff."""

import json
import re

from support import capture as c
from support.page import in_both_browsers
from support.product import run

MEGABYTE = 1 << 20
FAULTS = c.Stream("page-faults", c.Unit.COUNT, c.Shape.POINTS, 0)
TOUCHES = c.Stream("first-touch", c.Unit.BYTES, c.Shape.POINTS, 0)
RSS = c.Stream("rss", c.Unit.BYTES, c.Shape.GAUGE, 0)


def climbing(path):
    """Flat at 10 MiB for a second, then up by 1 MiB in each 10 ms."""
    capture = c.Capture()
    capture.stream(FAULTS), capture.stream(TOUCHES)
    for step in range(200):
        stack = [c.py("grow" if step >= 100 else "wait")]
        capture.add([], stream=RSS, weight=(10 + max(step - 100, 0)) * MEGABYTE, takes=0)
        capture.add(stack, stream=FAULTS, weight=3, takes=5 * c.MS)
        capture.add(stack, stream=TOUCHES, weight=MEGABYTE if step >= 100 else 4096, takes=0)
        capture.now += 5 * c.MS
    return capture.add([], stream=RSS, weight=110 * MEGABYTE, takes=0).write(path)


@in_both_browsers
def test_a_drag_over_a_climb_shows_what_touched_it(page, tmp_path):
    run("export", climbing(tmp_path / "x.data"), "-o", tmp_path / "x.html")
    page.open(tmp_path / "x.html")
    assert page.text("#level").startswith("RSS: start 10.0 MiB, peak 1")
    page.drag(0.05, 0.4, "#levels")
    assert page.text("#level") == "RSS: start 10.0 MiB, peak 10.0 MiB at 0.1 s, end 10.0 MiB"
    assert "wait 100.0%" in page.text("#headline")
    page.drag(0.6, 0.9, "#levels")
    assert "grow 100.0%" in page.text("#headline")
    start, _, end = map(float, re.findall(r"([\d.]+) MiB", page.text("#level")))
    assert abs(float(page.text("#selection").split()[-2]) - (end - start)) <= 1
    assert page.text("#selection").endswith(" MiB")


def test_the_page_counts_events_and_has_no_memory_without_readings(page, tmp_path):
    path = c.Capture().add([c.py("f")], 4, stream=FAULTS, weight=300, takes=c.MS).write(tmp_path / "x.data")
    run("export", path, "-o", tmp_path / "x.html")
    page.open(tmp_path / "x.html")
    assert page.text("#selection").startswith("1,200 events")
    assert not page.is_shown("#memory")


def test_the_noise_of_an_event_is_that_of_its_samples(tmp_path):
    def status(weight):
        for name, more in (("before", 4000), ("after", 6000)):
            capture = c.Capture()
            for function, events in (("steady", 10000), ("query", more)):
                capture.add(
                    [c.py(function)], events // weight, stream=FAULTS, weight=weight, takes=weight * 1000
                )
            capture.write(tmp_path / name)
        files = (tmp_path / "before", tmp_path / "after", "--normalize", "none")
        assert json.loads(run("diff", *files, "--json").stdout)["unit"] == "count"
        return run("diff", *files, "--fail-above", 5, check=False).returncode

    assert (status(1), status(1000)) == (3, 0)
