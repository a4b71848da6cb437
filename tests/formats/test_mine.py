"""Whose code a frame is, what is idle, and the options that choose, on captures with known totals."""

import dataclasses
import re
from pathlib import Path

import pytest
from formats.planted import EVAL, as_json, folded, run
from formats.test_report import rows
from support.capture import (
    LIBC,
    MS,
    PASSES_ON,
    PYTHON,
    Capture,
    Mode,
    Process,
    Shape,
    State,
    Stream,
    Thread,
    Unit,
    kernel,
    marker,
    native,
    py,
)

LIB = "/usr/lib/python3.11"
SITE = "/opt/venv/lib/python3.11/site-packages"
ASLEEP = [native("poll", LIBC), kernel("do_sys_poll"), marker("[sleeping]")]

ORIGINS = {
    "/srv/shop/views.py": ("mine", None),
    "/home/django/flask/app.py": ("mine", None),
    "/srv/lib/python_tools/email.py": ("mine", None),
    "/home/me/bin/backup": ("mine", None),
    "manage.py": ("mine", None),
    "/srv/app.pyz/shop/cart.py": ("mine", None),
    "<stdin>": ("mine", None),
    "<ipython-input-3-0a1b>": ("mine", None),
    f"{SITE}/django/db/utils.py": ("library", "django"),
    f"{SITE}/six.py": ("library", "six"),
    f"{SITE}/gunicorn/app/base.py": ("library", "gunicorn"),
    "/opt/venv/bin/gunicorn": ("library", "gunicorn"),
    ".venv/lib/python3.13t/site-packages/attr/_make.py": ("library", "attr"),
    "/usr/lib/python3/dist-packages/yaml/parser.py": ("library", "yaml"),
    "/usr/lib/python2.7/site-packages/Jinja2-2.8-py2.7.egg/jinja2/lexer.py": ("library", "jinja2"),
    "/srv/app.pyz/requests/api.py": ("library", "requests"),
    "<string>": ("library", "generated code"),
    "<attrs generated init shop.Cart>": ("library", "generated code"),
    "/usr/lib64/python2.7/json/encoder.py": ("stdlib", "json"),
    "/opt/conda/envs/x/lib/python3.14t/threading.py": ("stdlib", "threading"),
    "/opt/app/lib/python313.zip/csv.py": ("stdlib", "csv"),
    "/src/cpython/Lib/asyncio/events.py": ("stdlib", "asyncio"),
    "<frozen posixpath>": ("stdlib", "posixpath"),
    "concurrent/futures/thread.py": ("stdlib", "concurrent"),
}


@pytest.fixture
def site(tmp_path: Path) -> Path:
    """100 samples, of which 70 are under `view`, 10 under `export`, and 20 in the server alone."""
    server = [py(f"layer{i}", file=f"{SITE}/gunicorn/workers/sync.py") for i in range(20)]
    orm = [py(name, file=f"{SITE}/django/db/query.py") for name in ("QuerySet.get", "a", "b", "execute")]
    capture = Capture().add([*server, EVAL], 20)
    capture.add([*server, py("view", 12, "/srv/shop/views.py", 10), *orm, EVAL], 60)
    capture.add([*server, py("view", 13, "/srv/shop/views.py", 10), EVAL], 10)
    capture.add([*server, py("export", 4, "/srv/shop/files.py", 3), native("deflate"), native("fill")], 10)
    return capture.write(tmp_path / "site.data")


def charged(*args: object) -> dict[str, int]:
    return {row["name"]: row["charged"] for row in as_json("report", *args)["mine"]["functions"]}


def test_a_path_says_whose_code_it_is(tmp_path: Path) -> None:
    capture = Capture()
    for path in ORIGINS:
        capture.add([py("main"), py("f", file=path)])
    found = as_json("report", capture.write(tmp_path / "x.data"))["functions"]
    assert {f["file"]: (f["origin"], f["package"]) for f in found if f["name"] == "f"} == ORIGINS


def test_the_program_of_dash_c_is_mine_unless_it_only_starts_a_worker(tmp_path: Path) -> None:
    spawn = py("spawn_main", file=f"{LIB}/multiprocessing/spawn.py")
    for callee, expected in ((py("dumps", file=f"{LIB}/json/__init__.py"), {"<module>": 1}), (spawn, {})):
        assert (
            charged(Capture().add([py("<module>", file="<string>"), callee]).write(tmp_path / "x"))
            == expected
        )


def test_the_report_opens_with_my_code(site: Path) -> None:
    text = run("report", site, "--table", "all").stdout
    assert rows(text, "My code") == [
        ["70.0%", "70.0%", "700 ms", "view"],
        ["60.0%", "60.0%", "600 ms", "of which", "/srv/shop/views.py:12", "QuerySet.get (django)"],
        ["10.0%", "10.0%", "100 ms", "of which", "/srv/shop/views.py:13"],
        ["10.0%", "10.0%", "100 ms", "export", "/srv/shop/files.py:4", "deflate (libz)"],
        ["20.0%", "-", "200 ms", "[outside my code]"],
    ]
    assert [(row[0], row[1], row[3]) for row in rows(text, "Packages")[:3]] == [
        ("60.0%", "60.0%", "django"),
        ("20.0%", "100.0%", "gunicorn"),
        ("20.0%", "80.0%", "my code"),
    ]
    tree = rows(text, "Python call tree")
    assert ["... 18 frames in gunicorn"] in tree and {"+ view", "+ export"} <= {
        row[1] for row in tree if row[1:]
    }


def test_an_installed_application(tmp_path: Path) -> None:
    stack = [py("run", file=f"{SITE}/shop/jobs.py"), py("get", file=f"{SITE}/shopify/api.py")]
    path = Capture().add(stack, 5).write(tmp_path / "x.data")
    text = run("report", path, "--table", "all").stdout
    assert text.index("name it with --mine") < text.index("Packages") < text.index("Python functions")
    for pattern in ("shop", "shop.jobs", "site-packages/shop/", "jobs.py", "sho?"):
        assert charged(path, "--mine", pattern) == {"run": 5}, pattern
    assert "--mine 'venv' matches nothing" in run("report", path, "--mine", "venv").stderr


@pytest.mark.parametrize(
    ("pattern", "samples"),
    [
        *((pattern, 60) for pattern in ("django", "django.db", "QuerySet", "get", "query.py:execute")),
        *((pattern, 10) for pattern in ("files.py", "shop.files", "exp*", "libz", "deflate")),
        ("shop", 80),
        ("vie", 0),
    ],
)
def test_focus(site: Path, pattern: str, samples: int) -> None:
    assert sum(folded(site, "--focus", pattern).values()) == samples
    assert as_json("report", site, "--focus", pattern)["total"] == samples


def test_hide_gives_the_time_to_the_caller(site: Path) -> None:
    options = ("--hide", "django", "--hide", "gunicorn", "--frames", "python", "--granularity", "function")
    assert folded(site, *options) == {
        "view (/srv/shop/views.py)": 70,
        "export (/srv/shop/files.py)": 10,
        "[hidden]": 20,
    }
    assert as_json("report", site, "--hide", "libz")["split"] == as_json("report", site)["split"]
    assert "django" not in run("diff", site, site, "--hide", "django", "-n", 0).stdout
    assert "--focus keeps 60.0% of the time" in run("report", site, "--focus", "django").stdout


def test_frames_mine(site: Path) -> None:
    assert folded(site, "--frames", "mine") == {
        f"view (/srv/shop/views.py:12);QuerySet.get ({SITE}/django/db/query.py:2)": 60,
        "view (/srv/shop/views.py:13)": 10,
        "export (/srv/shop/files.py:4);deflate (libz.so.1)": 10,
        "[outside my code]": 20,
    }


def test_callers_reach_the_root(site: Path) -> None:
    assert rows(run("report", site, "--callers", "execute").stdout)[-1][1] == "layer0"
    for frames in ("python", "mine"):
        assert rows(run("report", site, "--callers", "fill", "--frames", frames).stdout)[0][:2] == [
            "100.0%",
            "export",
        ]


def test_annotate_a_whole_file(tmp_path: Path) -> None:
    (source := tmp_path / "job.py").write_text("def f():\n    g(lambda: 1)\ndef g(h):\n    h()\n# end\n")
    outer = [py("f", 2, str(source)), py("g", 4, str(source), 3)]
    path = Capture().add(outer, 1).add([*outer, py("<lambda>", 2, str(source), 2)], 3).write(tmp_path / "x")
    assert rows(run("report", path, "--annotate", "job.py", "--source-dir", tmp_path).stdout) == [
        ["1", "def f():"],
        ["75.0%", "100.0%", "2", "g(lambda: 1)"],
        ["3", "def g(h):"],
        ["25.0%", "100.0%", "4", "h()"],
        ["5", "# end"],
    ]


def test_namesakes_stay_apart(tmp_path: Path) -> None:
    path = (
        Capture()
        .add([py("forward", 5, first_line=4)], 3)
        .add([py("forward", 8, first_line=7)])
        .write(tmp_path / "x")
    )
    assert [row[3] for row in rows(run("report", path).stdout, "My code")[:2]] == ["forward@4", "forward@7"]
    assert "has 25.0% of the time" in run("report", path, "--callers", "forward@7").stdout
    assert sorted(folded(path, "--granularity", "function").values()) == [1, 3]


def test_imports_start_up_and_exit_are_named(tmp_path: Path) -> None:
    machinery = [
        py(name, file="<frozen importlib._bootstrap>") for name in ("_find_and_load", "_load_unlocked")
    ]
    module = py("<module>", file=f"{SITE}/pandas/core/__init__.py")
    capture = Capture().add([py("<module>"), *machinery, native("builtin_exec", PYTHON), module], 6)
    capture.add([native("Py_InitializeFromConfig", PYTHON), native("malloc", LIBC)], 3)
    path = capture.add([native("Py_FinalizeEx", PYTHON), native("free", LIBC)]).write(tmp_path / "x")
    assert [row[:2] for row in rows(run("report", path, "--table", "tree").stdout, "Python call tree")] == [
        ["60.0%", "+ <module app>"],
        ["60.0%", "import pandas.core"],
        ["60.0%", "<module pandas.core>"],
        ["30.0%", "+ [interpreter start-up]"],
        ["10.0%", "+ [interpreter exit]"],
    ]
    assert any("_find_and_load" in stack for stack in folded(path))
    assert "_find_and_load" in {row["name"] for row in as_json("report", path)["functions"]}


def test_what_says_least_is_cut_first(tmp_path: Path) -> None:
    name = "at::native::apply<std::vector<float, std::allocator<float> >, at::Tensor const&>::run(long, long)"
    library = py("f", file=f"{SITE}/torch/nn/modules/some/deep/folder/of/layers/linear.py")
    path = (
        Capture().add([py("train", file="/srv/shop/train.py"), library, native(name)]).write(tmp_path / "x")
    )
    text = run("report", path, "--table", "all", env={"COLUMNS": "72"}).stdout
    assert "at::native::apply<..>::run(..)" in text
    assert re.search(r"train +/srv/shop/train.py:1\n.* f +torch/\.\./.*linear.py:1", text)


def stdlib(*names: str) -> list:
    return [py(name.split(":")[1], file=f"{LIB}/{name.split(':')[0]}.py") for name in names]


THREAD = stdlib("threading:Thread._bootstrap_inner", "threading:Thread.run")
LOOP = stdlib("asyncio/base_events:run_forever", "asyncio/base_events:_run_once", "selectors:select")
UNTIL = stdlib("asyncio/runners:run", "asyncio/base_events:run_until_complete")
GET = stdlib("queue:Queue.get", "threading:Condition.wait")
HANDLER = [*THREAD, *stdlib("socketserver:process_request_thread"), py("do_GET")]
POOL = [*THREAD, *stdlib("concurrent/futures/thread:_worker")]


@pytest.mark.parametrize(
    ("stack", "idle"),
    [
        (POOL, True),
        ([*POOL, *stdlib("concurrent/futures/thread:_WorkItem.run")], False),
        ([*POOL, py("job"), *GET], False),
        ([*POOL, marker("[unknown: Python frames unreadable]", 4)], False),
        ([*THREAD, py("consume"), *GET], True),
        ([py("main"), *stdlib("socket:socket.accept")], True),
        ([py("main"), *stdlib("socket:SocketIO.readinto")], False),
        ([py("main"), *stdlib("threading:Thread.join")], False),
        ([py("main"), py("_worker"), py("accept", file="/srv/socket.py")], False),
        ([py("main"), *LOOP], True),
        ([*HANDLER, *UNTIL, *LOOP], False),
        ([*HANDLER, *stdlib("socket:socket.accept")], False),
        ([py("main"), *stdlib("subprocess:Popen._communicate", "selectors:select")], False),
        ([py("Arbiter.sleep", file=f"{SITE}/gunicorn/arbiter.py")], True),
        (
            [*THREAD, py("flush", file=f"{SITE}/unheard_of/agent.py"), *stdlib("socket:SocketIO.readinto")],
            True,
        ),
        ([py("main"), py("Worker.work", file=f"{SITE}/rq/worker.py"), *stdlib("socket:readinto")], True),
        ([py("main"), py("Worker.work", file=f"{SITE}/rq/worker.py"), py("job"), *GET], False),
        (
            [*THREAD, py("inner", file=f"{SITE}/django/core/handlers/exception.py"), *stdlib("ssl:read")],
            False,
        ),
        ([*THREAD, *stdlib("multiprocessing/pool:worker")], True),
        ([*THREAD, *stdlib("multiprocessing/pool:worker", "urllib/request:urlopen")], False),
        ([*THREAD, py("loop"), py("borrow"), *GET], False),
    ],
)
def test_only_a_wait_for_work_is_idle(tmp_path: Path, stack: list, idle: bool) -> None:
    capture = Capture(Mode.WALL).add([py("busy")], weight=100 * MS)
    capture.add([*stack, *ASLEEP], 1, Thread(Process(100), 101), weight=900 * MS, state=State.SLEEPING)
    path = capture.write(tmp_path / "x")
    report = as_json("report", path)
    assert (report["total"], report["mine"]["idle"]) == (1000 * MS, 900 * MS * idle)
    assert sum(folded(path).values()) == 1000_000
    for options, share in (((), "100.0%" if idle else "10.0%"), (("--show-idle",), "10.0%")):
        text = run("report", path, *options, "--table", "all").stdout
        assert ("Idle, and left out: 900 ms in 1 thread" in text) == (idle and not options)
        assert [row[0] for row in rows(text, "My code") if "busy" in row] == [share]


def test_a_loop_that_runs_my_request_is_not_idle(tmp_path: Path) -> None:
    capture = Capture(Mode.WALL).add([py("main"), *UNTIL, *LOOP[:2], py("fetch")], weight=MS)
    capture.add([py("main"), *UNTIL, *LOOP, *ASLEEP], weight=900 * MS, state=State.SLEEPING)
    assert charged(capture.write(tmp_path / "x")) == {"main": 900 * MS, "fetch": MS}


@pytest.mark.parametrize(("wait", "idle"), [("socket", False), ("lock", True)])
def test_an_installed_application_keeps_the_waits_that_may_be_its_work(
    tmp_path: Path, wait: str, idle: bool
) -> None:
    stack = [*THREAD, py("sync", file=f"{SITE}/shop/jobs.py"), *ASLEEP]
    capture = Capture(Mode.WALL).add(
        stack, 1, Thread(Process(100), 101), weight=900 * MS, state=State.SLEEPING, labels={"wait": wait}
    )
    path = capture.write(tmp_path / "x")
    assert as_json("report", path)["mine"]["idle"] == 900 * MS * idle
    assert ("in 1 thread (shop)" in run("report", path).stdout) == idle


def test_what_only_passes_a_call_on_is_not_charged(tmp_path: Path) -> None:
    layer = py("inner", file=f"{SITE}/django/core/handlers/exception.py")
    query = py("QuerySet.get", file=f"{SITE}/django/db/query.py")
    timed = dataclasses.replace(py("timed.<locals>.call", 7), flags=PASSES_ON)
    wrapper = py("wrapper", file=f"{SITE}/django/db/manager.py")
    capture = Capture().add([layer, py("middleware", 3), layer, query], 50)
    capture.add([layer, py("middleware", 4), query], 3)
    capture.add([layer, py("middleware", 3), layer, py("view", 9), timed, wrapper, query], 20)
    capture.add([layer, py("view", 9), py("timed.<locals>.call", 8), query], 5)
    path = capture.write(tmp_path / "x")
    assert charged(path) == {"view": 20, "timed.<locals>.call": 5, "middleware": 3}
    assert as_json("report", path)["mine"]["lines"][0]["mostly_in"] == "QuerySet.get (django)"


def test_a_helper_that_was_seen_only_importing_is_not_mine(tmp_path: Path) -> None:
    helper = [py("<module>", file="<string>"), py("_find_and_load", file="<frozen importlib._bootstrap>")]
    assert charged(Capture().add(helper).write(tmp_path / "x")) == {"<module>": 1}
    assert charged(Capture().add(helper).add([py("main")]).write(tmp_path / "x")) == {"main": 1}


def test_waiting_for_a_cpu_is_apart_from_sleeping(tmp_path: Path) -> None:
    capture = Capture(Mode.WALL).add([py("job")], weight=100 * MS)
    capture.add([py("job"), marker("[runnable]")], weight=600 * MS, state=State.RUNNABLE)
    path = capture.add([py("job"), *ASLEEP], weight=300 * MS, state=State.SLEEPING).write(tmp_path / "x")
    assert rows(run("report", path).stdout, "My code")[0][:4] == ["100.0%", "10.0%", "60.0%", "30.0%"]
    assert as_json("report", path)["mine"]["functions"][0]["runnable"] == 600 * MS


@pytest.mark.parametrize(("own", "wait", "names"), [(10, "cpu", []), (80, None, ["callback"])])
def test_a_loop_that_had_no_cpu_blames_no_line(tmp_path: Path, own: int, wait: str, names: list) -> None:
    stack = [*LOOP[:2], py("callback")]
    capture = Capture(Mode.WALL).add(stack, own // 10, weight=10 * MS)
    capture.add([*stack, marker("[runnable]")], weight=200 * MS, state=State.RUNNABLE, measured=True)
    stretches = Stream("between-polls", Unit.TIME, Shape.SPANS, 0)
    capture.add([], weight=(200 + own) * MS, stream=stretches, takes=0)
    (stall,) = as_json("report", capture.write(tmp_path / "x"))["stalls"]
    assert (stall["wait"], [frame["name"] for frame in stall["stack"][:1]]) == (wait, names)
