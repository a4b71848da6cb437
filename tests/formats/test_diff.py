"""diff, on captures drawn at random from known costs, as a sampler would draw them."""

import random
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pytest
from formats.planted import EVAL, as_json, run
from support.capture import MS, STARTED, UNNAMED, Capture, Mode, Object, State, native, py

COSTS = {"query": 30.0, "render": 25.0, "parse": 15.0, "route": 10.0} | {f"small{i}": 0.5 for i in range(40)}


def draw(
    path: Path,
    seed: int,
    costs: dict[str, float],
    samples: int = 60_000,
    root: str = "/srv/v1",
    shift: int = 0,
) -> Path:
    capture = Capture(period=MS)
    for name, count in Counter(
        random.Random(seed).choices(list(costs), list(costs.values()), k=samples)
    ).items():
        file = f"{root}/shop/views.py"
        capture.add(
            [py("main", 2 + shift, file, 1 + shift), py(name, 12 + shift, file, 10 + shift), EVAL], count
        )
    return capture.write(path)


def changed(*args: object) -> list[tuple[str, str]]:
    rows: list[Any] = as_json("diff", *args)["functions"]
    return [
        (row["name"], row["self"]["verdict"])
        for row in rows
        if row["kind"] == "python" and row["self"]["verdict"] != "noise"
    ]


@pytest.fixture
def before(tmp_path: Path) -> Path:
    return draw(tmp_path / "before.data", 0, COSTS)


def test_a_ten_percent_regression_comes_first_and_alone(before: Path, tmp_path: Path) -> None:
    after = draw(tmp_path / "after.data", 1, COSTS | {"render": 27.5}, 150_000, "/opt/v2", 7)
    first = as_json("diff", before, after)["functions"][0]
    assert (first["name"], first["file"], first["line"]) == ("render", "/opt/v2/shop/views.py", 17)
    assert first["self"]["after_ns"] / first["self"]["before_ns"] == pytest.approx(1.1, abs=0.03)
    assert changed(before, after) == changed(before, after, "--granularity", "line") == [("render", "slower")]
    assert changed(after, before) == [("render", "faster")]
    text = run("diff", before, after).stdout
    assert "render (/opt/v2/shop/views.py) got slower" in text
    assert text.split("WHERE\n")[1].split()[0] == "slower"


def test_two_runs_of_one_program_do_not_differ(before: Path, tmp_path: Path) -> None:
    for seed in range(1, 21):
        after = draw(tmp_path / "after.data", seed, COSTS, 200 * seed**2)
        assert "Nothing changed beyond sampling noise" in run("diff", before, after, "--fail-above", 0).stdout


def test_a_burst_of_interrupts_is_not_a_regression(before: Path, tmp_path: Path) -> None:
    run("diff", before, draw(tmp_path / "busy.data", 1, COSTS | {"new": 0.2}), "--fail-above", 0)
    run("diff", before, draw(tmp_path / "worse.data", 1, COSTS | {"new": 1}), "--fail-above", 0, status=3)


def test_time_that_only_moves_between_native_functions(tmp_path: Path) -> None:
    for callers, status in (([py("loop")], 0), ([], 3)):
        for name, count in (("a", 2000), ("b", 4000)):
            capture = Capture().add([*callers, native("free")], count)
            capture.add([*callers, native("next")], 10_000 - count).write(tmp_path / name)
        run("diff", "a", "b", "--fail-above", 0, status=status, cwd=tmp_path)


def test_a_small_python_change_does_not_vouch_for_a_large_native_one(tmp_path: Path) -> None:
    for name, count, imports in (("a", 2000, 0), ("b", 4000, 200)):
        capture = Capture().add([py("loop"), native("free")], count)
        capture.add([py("loop"), native("next")], 10_000 - count)
        capture.add([py("load"), native("read")], imports + 1).write(tmp_path / name)
    rows = as_json("diff", tmp_path / "a", tmp_path / "b")["functions"]
    assert {row["name"] for row in rows if row["self"]["verdict"] != "noise"} == {"load", "read"}


def test_fail_above(before: Path, tmp_path: Path) -> None:
    after = draw(tmp_path / "after.data", 1, COSTS | {"parse": 25})
    assert "parse" in run("diff", before, after, "--fail-above", 8, status=3).stderr
    run("diff", before, after, "--fail-above", "12%")
    run("diff", after, before, "--fail-above", 0)
    run("diff", before, after, "--fail-above", 8, "-o", page := tmp_path / "diff.html", status=3)
    assert page.read_text().startswith("<!doctype html>")


def test_normalisation(before: Path, tmp_path: Path) -> None:
    longer = draw(tmp_path / "longer.data", 1, COSTS, 90_000)
    assert changed(before, longer) == []
    assert ("query", "slower") in changed(before, longer, "--normalize", "none")
    doubled = draw(tmp_path / "doubled.data", 1, COSTS | {"query": 90})
    assert changed(before, doubled) == [("query", "slower")]
    assert ("render", "faster") in changed(before, doubled, "--normalize", "total")


def test_a_slowdown_spread_over_many_callees_fails_too(tmp_path: Path) -> None:
    for name, each in (("a", 100), ("b", 130)):
        capture = Capture().add([py("steady")], 20_000)
        for i in range(100):
            capture.add([py("caller"), py(f"callee{i}")], each)
        capture.write(tmp_path / name)
    assert (
        "caller (/srv/app.py) got slower in what it calls"
        in run("diff", "a", "b", "--fail-above", 5, status=3, cwd=tmp_path).stderr
    )


def test_functions_are_matched_across_upgrades(tmp_path: Path) -> None:
    for name, venv, library, symbol in (
        ("a", "/a/python3.11", "libz.so.1.2", "fill.isra.0"),
        ("b", "/b/python3.13", "libz.so.1.3", "fill"),
    ):
        capture = Capture()
        where = Object(f"{venv}/{library}", name * 40)
        capture.add([py("run", file=f"{venv}/jinja/utils.py"), native(symbol, where)], 1000)
        capture.add(
            [py("run", file=f"{venv}/flask/utils.py"), native(f"{library}+0x{name}0", where, flags=UNNAMED)],
            3000,
        )
        capture.write(tmp_path / name)
    rows = as_json("diff", tmp_path / "a", tmp_path / "b")["functions"]
    assert len(rows) == 4 and all(row["self"]["before_ns"] == row["self"]["after_ns"] for row in rows)


def test_what_cannot_be_compared(shop: Path, waiting: Path) -> None:
    assert "record both with one --mode" in run("diff", shop, waiting, status=1).stderr
    assert "no samples to compare" in run("diff", shop, shop, "--pid", 7, status=1).stderr
    assert "two captures" in run("diff", shop, status=2).stderr
    assert "takes a percentage" in run("diff", shop, shop, "--fail-above", "nan", status=2).stderr


def headline(*args: object, status: int = 0) -> list[str]:
    return run("diff", *args, status=status).stdout.split("\n\n")[0].splitlines()


def service(path: Path, per_second: list[dict[str, int]], seed: int = 0) -> Path:
    """A stretch of a longer run, with these samples in each second."""
    capture = Capture()
    for second, counts in enumerate(per_second):
        capture.now = STARTED + second * 10**9
        names = list(Counter(counts).elements())
        for name in random.Random(seed + second).sample(names, len(names)):
            capture.add([py("main"), py(name)])
    capture.now = STARTED + len(per_second) * 10**9
    return capture.write(path)


def test_a_rise_of_everything_is_no_all_clear(tmp_path: Path) -> None:
    quiet = service(tmp_path / "quiet", [{"poll": 5}] * 10)
    busy = service(tmp_path / "busy", [{"poll": 98}] * 20)
    overall, leader = headline(quiet, busy, "--fail-above", 5, status=3)
    assert "from 0.05 to 0.98 cores" in overall and leader.startswith("poll (/srv/app.py) got slower")
    overall, leader = headline(busy, quiet, "--fail-above", 5)
    assert "from 0.98 to 0.05 cores" in overall and leader.startswith("poll (/srv/app.py) got faster")


def test_too_few_samples_are_no_all_clear(tmp_path: Path) -> None:
    few = service(tmp_path / "few", [{"a": 3, "b": 2}] * 4)
    done = run("diff", few, few, "--fail-above", 5)
    assert "Too few samples to judge" in done.stdout and "Too few samples to find a scale" in done.stdout
    assert "could pass for noise" in done.stderr and "Nothing changed" not in done.stdout


def test_bursts_widen_the_margin(tmp_path: Path) -> None:
    """Both pairs have the same totals, and only their times differ."""
    bursts = [0, 0, 60, 0, 60, 60, 0, 60, 0, 0, 60, 0, 60, 0, 0, 60, 0, 60, 0, 0]
    more = [60, *bursts[1:-2], 60, 60]
    for counts, expected in (((bursts, more), []), (([24] * 20, [33] * 20), [("job", "slower")])):
        a, b = (
            service(tmp_path / name, [{"steady": 40, "job": count} for count in seconds])
            for name, seconds in zip("ab", counts, strict=True)
        )
        assert changed(a, b, "--normalize", "none") == expected
        assert ("\nunclear " in run("diff", a, b, "--normalize", "none").stdout) == (not expected)


def test_my_function_leads_although_its_time_is_in_a_library(tmp_path: Path) -> None:
    for name, each in (("a", 5), ("b", 8)):
        capture = Capture().add([py("main"), py("other_view", 31, first_line=30)], 1200)
        for i in range(100):
            orm = [py(f, file="/v/site-packages/django/db.py") for f in ("get", f"helper{i}")]
            capture.add([py("main"), py("view", 12, first_line=10), *orm], each)
        capture.write(tmp_path / name)
    assert headline(tmp_path / "a", tmp_path / "b")[1] == (
        "view (/srv/app.py) got slower: it adds 17.6% to the whole time, most on line 12, in get (django)"
    )
    by_total = run("diff", tmp_path / "a", tmp_path / "b", "--sort", "total").stdout
    assert " main " in by_total.split("Python functions, by total")[1]


@pytest.mark.parametrize("shift", [0, 3, 20])
def test_namesakes_are_matched_one_by_one(tmp_path: Path, shift: int) -> None:
    for name, moved, counts in (("a", 0, (0, 800, 200, 500)), ("b", shift, (5, 200, 800, 500))):
        capture = Capture()
        for function, first, count in zip(
            ("forward", "forward", "forward", "steady"), (1, 4, 7, 9), counts, strict=True
        ):
            capture.add([py(function, first + moved + 1, first_line=first + moved)], count)
        capture.write(tmp_path / name)
    leader = run("diff", tmp_path / "a", tmp_path / "b", "--fail-above", 5, status=3).stderr
    assert f"forward@{7 + shift} (/srv/app.py) got slower: it adds 40.0%" in leader


def test_a_removed_function_leads_and_not_its_helper(tmp_path: Path) -> None:
    before = Capture().add([py("main"), py("rest")], 500).add([py("main"), py("slow")], 100)
    before.add([py("main"), py("slow"), py("helper")], 900).write(tmp_path / "a")
    Capture().add([py("main"), py("rest")], 500).write(tmp_path / "b")
    assert (
        headline(tmp_path / "a", tmp_path / "b")[1]
        == "slow (/srv/app.py) is gone: it saves 66.7% of the whole time"
    )


def test_one_long_preemption_is_not_a_regression(tmp_path: Path) -> None:
    for state, status in ((State.RUNNABLE, 0), (State.SLEEPING, 3)):
        for name, ms in (("a", 1), ("b", 400)):
            capture = Capture(Mode.WALL, MS).add([py("steady")], 4000, weight=MS)
            capture.add([py("unlucky")], weight=ms * MS, state=state).write(tmp_path / name)
        run("diff", "a", "b", "--fail-above", 0, status=status, cwd=tmp_path)


def test_a_scaled_figure_is_marked(before: Path, tmp_path: Path) -> None:
    text = run("diff", before, draw(tmp_path / "after.data", 1, COSTS | {"query": 90})).stdout
    scale = re.search(r"multiplied by (\d\.\d+)", text)[1]
    assert float(scale) == pytest.approx(1.6, abs=0.05)
    assert f"(scaled by {scale})" in text.splitlines()[1] and f"* Scaled by {scale}" in text
    assert text.count("AFTER") == text.count("AFTER*") > 0
    assert "*" not in run("diff", before, before).stdout


def test_scaling_says_what_it_hides(tmp_path: Path) -> None:
    a, b = (service(tmp_path / str(n), [{"query": 3 * n, "render": 2 * n}] * 200) for n in (17, 20))
    assert "all moved alike by +18%" in headline(a, b)[1]


def test_a_busy_host_is_no_all_clear(tmp_path: Path) -> None:
    for name, running in (("a", 95), ("b", 15)):
        capture = Capture(Mode.WALL, MS).add([py("view")], 100 * running, weight=MS)
        capture.add([py("view")], 100 - running, weight=100 * MS, state=State.RUNNABLE).write(tmp_path / name)
    assert "waiting for a CPU went from 5% to 85%" in headline(tmp_path / "a", tmp_path / "b")[1]


def test_longer_waits_with_the_same_shares_are_no_all_clear(tmp_path: Path) -> None:
    for name, each in (("a", 20), ("b", 125)):
        capture = Capture(Mode.WALL, MS)
        capture.add([py("query")], 10_000 // each, weight=each * MS, state=State.SLEEPING, waits=1)
        capture.write(tmp_path / name)
    assert headline(tmp_path / "a", tmp_path / "b")[1].endswith(
        "query (/srv/app.py) went from 20.0 ms to 125 ms each"
    )
    assert headline(tmp_path / "a", tmp_path / "a")[1].startswith("Nothing changed")
