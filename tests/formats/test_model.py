"""The sample model as captures carry it: one recording read in every mode, and room for later releases."""

import gzip
import shutil
from pathlib import Path

import pytest
from formats.planted import as_json, folded, run
from support.capture import (
    MS,
    STARTED,
    Capture,
    Mode,
    Shape,
    State,
    Stream,
    Tag,
    Unit,
    kernel,
    marker,
    py,
    uleb,
)
from support.product import ROOT

WORK, NAP, LATE, HOG = (f"{name} (/srv/app.py:2)" for name in ("work", "nap", "late", "hog"))


def wall(version: int = 2, started: int = STARTED) -> Capture:
    capture = Capture(Mode.WALL, version=version, started=started)
    capture.add([py("work")], 3, weight=7 * MS, gil=True)
    capture.add([py("nap"), marker("[sleeping]")], weight=500 * MS, state=State.SLEEPING)
    waiter = [py("late"), kernel("futex_wait"), marker("[GIL wait]")]
    capture.add(waiter, weight=40 * MS, state=State.GIL_WAIT, holder=[py("hog")])
    capture.add(waiter, weight=2 * MS, state=State.GIL_WAIT, holder=[])
    return capture.add([marker("[unknown: not sampled]", 4)], weight=MS, tick=False)


WAITS = {f"{NAP};[sleeping]": 500_000, f"{LATE};futex_wait_[k];[GIL wait]": 42_000}
VIEWS = {
    "wall": {WORK: 21_000, "[unknown: not sampled]": 1000, **WAITS},
    "cpu": {WORK: 3},
    "off-cpu": WAITS,
    "gil-wait": {
        f"{LATE};[GIL held by];{HOG}": 40_000,
        f"{LATE};[GIL held by];[unknown: holder not sampled]": 2000,
    },
}


@pytest.mark.parametrize(("version", "mode"), [*((2, mode) for mode in VIEWS), (1, "cpu"), (1, "off-cpu")])
def test_a_wall_capture_gives_every_mode(tmp_path: Path, version: int, mode: str) -> None:
    path = wall(version).write(tmp_path / "wall.data")
    assert folded(path, "--mode", mode) == VIEWS[mode]
    assert as_json("report", path, "--mode", mode)["mode"] == mode
    assert as_json("diff", path, path, "--mode", mode)["after"]["mode"] == mode


def test_a_tick_weighs_one_period_in_cpu_mode(tmp_path: Path) -> None:
    assert as_json("report", wall().write(tmp_path / "x"), "--mode", "cpu")["time_ns"] == 30 * MS


@pytest.mark.parametrize("wanted", VIEWS)
@pytest.mark.parametrize("recorded", [Mode.CPU, Mode.OFF_CPU, Mode.GIL_WAIT])
def test_a_mode_that_was_not_recorded_names_the_command(tmp_path: Path, recorded: Mode, wanted: str) -> None:
    path = Capture(recorded).write(tmp_path / "x.data")
    is_own = recorded.name.lower().replace("_", "-") == wanted
    done = run("report", path, "--mode", wanted, status=0 if is_own else 1)
    assert is_own or f"'pyebpf record --mode {wanted}'" in done.stderr


def test_format_1_did_not_keep_the_holders_of_a_wall_capture(tmp_path: Path) -> None:
    done = run("report", wall(1).write(tmp_path / "x"), "--mode", "gil-wait", status=1)
    assert "'pyebpf record --mode gil-wait'" in done.stderr


def test_a_directory_of_both_formats_and_two_modes(tmp_path: Path) -> None:
    cpu = Capture(version=1).add([py("work")], 5)
    for second, capture in enumerate([cpu, wall(1, STARTED + 10**9), wall(2, STARTED + 2 * 10**9)]):
        capture.write(tmp_path / f"pyebpf-20231114T22132{second}.000Z.data")
    assert folded(tmp_path, "--mode", "cpu") == {WORK: 11}
    assert "choose one with --mode" in run("report", tmp_path, status=1).stderr
    done = run("export", tmp_path, "--mode", "off-cpu", "-f", "folded")
    assert f"{NAP};[sleeping] 1000000" in done.stdout and "1 of the captures cannot" in done.stderr


def test_a_released_history_goes_on_in_the_new_format(tmp_path: Path) -> None:
    history = Path(shutil.copytree(ROOT / "tests/fixtures/format-1/history", tmp_path / "history"))
    before = run("export", history, "-f", "folded", "--frames", "all").stdout
    pid = as_json("report", history)["processes"][0]["pid"]
    Capture().add([py("work")], 5).write(history / "pyebpf-20990101T000000.000Z.data")
    assert run("export", history, "-f", "folded", "--frames", "all", "--pid", pid).stdout == before
    assert folded(history, "--pid", 100) == {WORK: 5}


def test_what_a_later_release_adds_is_passed_over(tmp_path: Path) -> None:
    # The zeroes stand for the optional fields that the planted records leave off.
    capture = Capture(more_fields=bytes(16) + uleb(300, 1)).add([py("work")], 2)
    capture.add([py("faults")], stream=Stream("page-faults", Unit.COUNT, Shape.POINTS, 100))
    capture.add([], weight=2**30, stream=Stream("rss", Unit.BYTES, Shape.GAUGE, 0))
    capture.add([py("odd")], stream=Stream("joules", 77, 77, 1))
    capture.count("later.thing", 3)
    path = capture.write(tmp_path / "x.data")
    assert folded(path) == {WORK: 2}
    assert as_json("report", path)["counters"] == {"later.thing": 3}


def test_a_marker_means_what_its_kind_says(tmp_path: Path) -> None:
    renamed = Capture().add([py("f"), marker("[sweeping]", kind="[gc]")]).write(tmp_path / "a")
    imitated = Capture().add([py("f"), marker("[gc]", kind="[unknown]")]).write(tmp_path / "b")
    assert "garbage collection 100.0%" in run("report", renamed).stdout
    assert "garbage collection" not in run("report", imitated).stdout


def test_labels_reach_pprof(tmp_path: Path) -> None:
    path = Capture().add([py("f")], labels={"peer": "127.0.0.1:5432"}).write(tmp_path / "x.data")
    run("export", path, "-o", tmp_path / "x.pprof")
    assert b"\x04peer\x32\x0e127.0.0.1:5432" in gzip.decompress((tmp_path / "x.pprof").read_bytes())


@pytest.mark.parametrize(
    ("tag", "body"), [(Tag.LABEL, uleb(1, 0, 0)), (0x80, uleb(0, 0, 0, 0, 0, 9)), (0x80, uleb(0))]
)
def test_a_new_record_that_points_nowhere_is_damage(tmp_path: Path, tag: int, body: bytes) -> None:
    capture = Capture().add([py("f")])
    capture.record(tag, body)
    assert "is damaged" in run("report", capture.write(tmp_path / "bad.data"), status=1).stderr


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "name",
    [
        *("lost", "lost.switches", "throttled", "collisions", "rescans"),
        *("full.processes", "full.threads", "full.mappings", "full.tables"),
        *("unreadable.files", "unreadable.processes", "cut.too_deep"),
    ],
)
def test_every_loss_is_a_warning_in_every_view(tmp_path: Path, name: str, version: int) -> None:
    capture = Capture(version=version).add([py("f")], 200)
    assert as_json("report", capture.write(tmp_path / "clean.data"))["warnings"] == []
    capture = Capture(version=version).add([py("f")], 200)
    capture.count(name, 7)
    path = capture.write(tmp_path / "x.data")
    (warning,) = as_json("report", path)["warnings"]
    assert warning in run("report", path).stdout and warning in run("diff", path, path).stdout
