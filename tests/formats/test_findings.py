"""Each rule alone, on planted captures of 10 s: it speaks with its evidence, and is silent short of that."""

import shlex
from pathlib import Path

import pytest
from formats.planted import EVAL, HOSTILE, as_json, export, run
from support.capture import (
    LIBC,
    MAIN,
    MS,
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
from support.page import Page

S = 1000 * MS
MIB = 1 << 20
THREADS = [MAIN, *(Thread(MAIN.process, tid) for tid in range(101, 106))]
CHILDREN = [Thread(Process(pid), pid) for pid in (200, 201)]
FATAL = Stream("fatal-signal", Unit.COUNT, Shape.POINTS, 0)
AWAITS = Stream("awaits", Unit.TIME, Shape.POINTS, 0)
SOCKET = {"wait": "socket", "peer": "10.0.0.1:5432"}
LOCK = {"wait": "lock"}
GUILTY, VICTIM, OTHER = py("guilty", 7), py("victim", 20, first_line=19), py("other", 30, first_line=29)
SCENES = {}


def stdlib(path, name):
    return py(name, file=f"/usr/lib/python3.13/{path}.py")


def library(path, name):
    return py(name, file=f"/srv/venv/lib/python3.13/site-packages/{path}.py")


LOOP = stdlib("asyncio/base_events", "run_forever")
POOL_WORKER = [stdlib("multiprocessing/process", "_bootstrap"), stdlib("multiprocessing/pool", "worker")]


class Planted(Capture):
    def __init__(self):
        super().__init__(Mode.WALL)
        self.stream(self._timer)
        self.stream(FATAL)
        self.ids = iter(range(1, 10**6))

    def runs(self, frames, seconds, thread=MAIN, **options):
        return self.add([*frames, EVAL], round(seconds * 100), thread, weight=10 * MS, gil=True, **options)

    def waits(self, frames, seconds, thread=MAIN, count=100, state=State.SLEEPING, **options):
        last = marker({State.RUNNABLE: "[runnable]", State.GIL_WAIT: "[GIL wait]"}.get(state, "[sleeping]"))
        weight = int(seconds * S / count)
        return self.add(
            [*frames, native("call", LIBC), last],
            count,
            thread,
            weight=weight,
            state=state,
            waits=1,
            measured=True,
            **options,
        )

    def awaits(self, frames, seconds, **options):
        return self.add(
            [*frames, marker("[sleeping]")],
            100,
            weight=seconds * S // 100,
            stream=AWAITS,
            state=State.SLEEPING,
            takes=10 * MS,
            **options,
        )

    def gauge(self, name, *levels, seconds=1):
        stream = Stream(name, Unit.BYTES if name == "rss" else Unit.COUNT, Shape.GAUGE, 0)
        for level in levels:
            self.add([], weight=level, stream=stream, takes=int(seconds * S))
        return self

    def serves(self, work, count, thread=MAIN, queued=0, trips=0):
        """`work` adds one request's samples, with the options that it is given."""
        for _ in range(count):
            began, options = self.now, {"labels": {"endpoint": "view"}, "request": [next(self.ids)]}
            work(options)
            options["request"] += [0, 0, int(queued > 0), queued * 1000]
            stream = Stream("requests", Unit.TIME, Shape.SPANS, 0)
            self.add(
                [py("view")],
                1,
                thread,
                weight=self.now - began,
                stream=stream,
                takes=0,
                waits=1,
                measured=True,
                **options,
            )
            if trips:
                stream, labels = Stream("round-trips", Unit.COUNT, Shape.SPANS, 0), {"peer": SOCKET["peer"]}
                self.add(
                    [],
                    1,
                    thread,
                    weight=trips,
                    stream=stream,
                    takes=0,
                    labels=labels,
                    request=options["request"][:1],
                )
        return self

    def save(self, path):
        self.rewind().now += 10 * S
        return self.write(path)


def with_labels(options, labels):
    return options | {"labels": options["labels"] | labels}


def scene(kind, *words, line=7):
    def register(plant):
        SCENES[plant.__name__] = kind, words, line, plant

    return register


@scene("cpu_quota", "0.30 cores", "in 90% of its periods", "waited 7.00 s", "ran for 3.00 s")
def quota(c, is_bad):
    c.runs([GUILTY], 3).waits([GUILTY], 7, state=State.RUNNABLE)
    c.rewind().gauge("cpu-quota", 300).gauge("cpu-periods", 100).gauge("cpu-throttled", 90 if is_bad else 5)


@scene("busy_host", "Other programs took 85%", "waited 7.00 s")
def neighbours(c, is_bad):
    c.runs([GUILTY], 3).waits([GUILTY], 7, state=State.RUNNABLE)
    c.rewind().gauge("cpus-busy", 20_000 if is_bad else 12_000).gauge("cpus-idle", 0 if is_bad else 8000)


@scene("no_cpu", "while 85% of them were idle")
def unseen_quota(c, is_bad):
    c.runs([GUILTY], 3 if is_bad else 8).waits([GUILTY], 7 if is_bad else 2, state=State.RUNNABLE)
    c.rewind().gauge("cpus-busy", 3000).gauge("cpus-idle", 17_000)


@scene("memory_pressure", "40% of the busy time")
def swapping(c, is_bad):
    c.runs([OTHER], 6 if is_bad else 9).waits([GUILTY, kernel("do_swap_page")], 4 if is_bad else 1)


@scene("busy_workers", "All 2 workers are busy", "queue for 300 ms", "takes 20.0 ms")
def queue(c, is_bad):
    for thread in THREADS[:2]:
        c.rewind().serves(
            lambda o, t=thread: c.runs([GUILTY], 0.02, t, **o), 500, thread, 300 if is_bad else 10
        )


@scene("full_pool", "80% of the busy time", "in victim", "held by guilty")
def connections(c, is_bad):
    waiter, seconds = [VICTIM, library("sqlalchemy/pool/impl", "_do_get")], 8 if is_bad else 2
    c.runs([OTHER], 10 - seconds).waits(waiter, seconds, labels=LOCK)
    c.rewind().waits(waiter, seconds, held_by=[GUILTY], stream=Stream("holders", Unit.TIME, Shape.SPANS, 0))


@scene("full_threads", "5 tasks at a time wait for one of its 2")
def threads_of_a_pool(c, is_bad):
    for thread in THREADS[1:3]:
        c.rewind().waits(
            [stdlib("concurrent/futures/thread", "_worker"), GUILTY], 10, thread, labels={"wait": "sleep"}
        )
    c.rewind().awaits([VICTIM, stdlib("asyncio/threads", "to_thread")], 70 if is_bad else 22)


@scene(
    "lock", "guilty (/srv/app.py:7) holds a lock while it sleeps", "80% of the busy time", "most in victim"
)
def lock(c, is_bad):
    seconds = 8 if is_bad else 2
    c.runs([OTHER], 10 - seconds).waits([VICTIM], seconds, labels=LOCK)
    holders = Stream("holders", Unit.TIME, Shape.SPANS, 0)
    c.rewind().waits([VICTIM], seconds, held_by=[GUILTY], labels={"wait": "sleep"}, stream=holders)


@scene("gil", "guilty (/srv/app.py:7) holds the GIL", "waited 8.00 s")
def gil(c, is_bad):
    c.runs([GUILTY], 9).rewind().runs([VICTIM], 1, THREADS[1])
    c.waits([VICTIM], 8 if is_bad else 0.2, THREADS[1], state=State.GIL_WAIT, holder=[GUILTY])


@scene("gil", "other threads waited")
def gil_beside_requests(c, is_bad):
    c.runs([GUILTY], 9, THREADS[1]).rewind()
    waiting = {"count": 1, "state": State.GIL_WAIT, "holder": [GUILTY]}
    c.serves(
        lambda o: c.runs([VICTIM], 0.01, **o).waits([VICTIM], 0.08 if is_bad else 0.002, **waiting, **o), 100
    )


@scene("deadlock", "2 threads have not moved for at least 10.0 s", "victim (/srv/app.py:20) waits for a lock")
def deadlock(c, is_bad):
    for thread, frame in zip(THREADS[1:], (GUILTY, VICTIM), strict=False):
        signal = [] if is_bad else [stdlib("threading", "wait")]
        c.rewind().waits([frame, *signal], 10, thread, 1, labels=LOCK)


@scene("hang", "1 thread has not moved", "waits for 10.0.0.1:5432")
def hang(c, is_bad):
    c.waits([GUILTY], 10, count=1, labels=SOCKET if is_bad else {"wait": "sleep"})


@scene("stopped", "Process 100 was stopped for 8.00 s", line=None)
def stopped(c, is_bad):
    c.runs([OTHER], 2 if is_bad else 9).waits([OTHER, kernel("do_signal_stop")], 8 if is_bad else 1, count=1)


@scene("slow_peer", "10.0.0.1:5432 is slow", "for 200 ms of each request to view")
def peer(c, is_bad):
    def work(options):
        c.waits([GUILTY], 0.2 if is_bad else 0.02, count=1, **with_labels(options, SOCKET)).runs(
            [OTHER], 0.01, **options
        )

    c.serves(work, 40, trips=1)


@scene("slow_wait", "sleeps for 200 ms of each request to view")
def sleep(c, is_bad):
    c.serves(
        lambda o: c.waits([GUILTY], 0.2 if is_bad else 0.05, count=1, **with_labels(o, {"wait": "sleep"})), 40
    )


@scene("query_loop", "about 50 round trips to 10.0.0.1:5432")
def queries(c, is_bad):
    trips = 50 if is_bad else 10
    c.serves(lambda o: c.waits([GUILTY], 0.05, count=trips, **with_labels(o, SOCKET)), 100, trips=trips)


@scene("query_loop", "500 replies a second")
def queries_of_a_script(c, is_bad):
    c.runs([OTHER], 2).waits([GUILTY], 8, count=5000 if is_bad else 500, labels=SOCKET)


@scene("query_loop", "each load a row", "70% of the busy time")
def lazy_loads(c, is_bad):
    lazy = library("django/db/models/fields/related_descriptors", "get_object")
    c.runs([GUILTY, lazy], 7 if is_bad else 2).runs([OTHER], 3 if is_bad else 8)


@scene("blocked_loop", "sleeps on the event loop's thread", "6.00 s of 10.0 s")
def blocking_call(c, is_bad):
    c.waits([LOOP, GUILTY], 6 if is_bad else 0.5, labels={"wait": "sleep"}).rewind().awaits([VICTIM], 20)


@scene("blocked_loop", "computes on the event loop's thread", "50 times, for up to 100 ms")
def many_scans(c, is_bad):
    """Short callbacks of one function, or of many."""
    stretches = Stream("between-polls", Unit.TIME, Shape.SPANS, 0)
    for _ in range(50):
        for frame in [GUILTY] * 8 + [OTHER] * 2 if is_bad else [GUILTY] * 5 + [OTHER, VICTIM] * 2:
            c.serves(lambda o, frame=frame: c.runs([LOOP, frame], 0.01, **o), 1)
        c.add([], weight=(100 if is_bad else 90) * MS, stream=stretches, takes=0, measured=True)


@scene("starved_loop", "next batch 80% of the time", "workers are busy")
def loader(c, is_bad):
    seconds = 8 if is_bad else 2
    c.waits([VICTIM, library("torch/utils/data/dataloader", "__next__")], seconds).runs([OTHER], 10 - seconds)
    c.rewind().runs([library("torch/utils/data/_utils/worker", "_worker_loop"), GUILTY], 10, CHILDREN[0])


@scene("straggler", "2 processes worked alone for at least 8.00 s")
def straggler(c, is_bad):
    c.runs([*POOL_WORKER, GUILTY], 10, CHILDREN[0]).rewind().runs(
        [*POOL_WORKER, OTHER], 2 if is_bad else 8, CHILDREN[1]
    )


@scene("collector", "40% of the busy time")
def collector(c, is_bad):
    for _ in range(100):
        c.runs([GUILTY, marker("[gc]")], 0.04 if is_bad else 0.01).runs([OTHER], 0.06 if is_bad else 0.09)


@scene("exceptions", "about 50,000 exceptions a second, of KeyError")
def storm(c, is_bad):
    raises = Stream("exceptions", Unit.COUNT, Shape.POINTS, 0)
    c.runs([GUILTY], 10).rewind()
    c.add(
        [GUILTY],
        100,
        weight=5000 if is_bad else 100,
        stream=raises,
        takes=10 * MS,
        labels={"exception": "KeyError"},
    )


@scene("pickling", "60% of the CPU time")
def pickling(c, is_bad):
    c.runs([GUILTY, stdlib("multiprocessing/reduction", "dumps")], 6 if is_bad else 2).runs(
        [OTHER], 4 if is_bad else 8
    )


@scene("imports", "6.00 s, 60% of the busy time")
def imports(c, is_bad):
    loading = py("_find_and_load", file="<frozen importlib._bootstrap>")
    c.runs([GUILTY, loading], 6 if is_bad else 2).runs([OTHER], 4 if is_bad else 8)


@scene("collector", "40% of the busy time")
def collector_at_exit(c, is_bad):
    for _ in range(100):
        c.runs([GUILTY if is_bad else native("Py_FinalizeEx"), marker("[gc]")], 0.04).runs([OTHER], 0.06)


@scene("slow_requests", "4 requests to view took 520 ms each, where 20.0 ms is usual")
def outliers(c, is_bad):
    for _ in range(4):
        c.serves(lambda o: c.runs([OTHER], 0.02, **o), 60)
        c.serves(lambda o: c.runs([OTHER], 0.02, **o).runs([GUILTY], 0.5 if is_bad else 0.05, **o), 1)


@scene("slow_requests", "computes for 2.00 s")
def long_jobs(c, is_bad):
    c.serves(lambda o: c.runs([GUILTY], 2 if is_bad else 0.5, **o), 4)


def levels(first, step, is_steady):
    return [first + step * (second if is_steady else 9 * (second > 4)) for second in range(10)]


@scene("memory_growth", "from 100 MiB to 190 MiB", line=None)
def memory(c, is_bad):
    c.gauge("rss", *levels(100 * MIB, 10 * MIB, is_bad))


@scene("descriptor_growth", "from 10 to 100", line=None)
def descriptors(c, is_bad):
    c.gauge("rss", *[MIB] * 10).rewind().gauge("descriptors", *levels(10, 10, is_bad))


@scene("thread_growth", "from 4 to 49", line=None)
def threads(c, is_bad):
    c.gauge("rss", *[MIB] * 10).rewind().gauge("threads", *levels(4, 5, is_bad))


@scene("killed", "ended by SIGSEGV")
def fault(c, is_bad):
    c.runs([OTHER], 2).add([GUILTY], 1, THREADS[1], weight=1, stream=FATAL, takes=MS)
    c.add([OTHER], weight=1, stream=FATAL, takes=MS).gauge("ending", 11 if is_bad else 15, seconds=0)


@scene("out_of_memory", "for lack of memory")
def out_of_memory(c, is_bad):
    # The main thread may end before another gets the signal.
    c.runs([OTHER], 2).add([OTHER], weight=1, stream=FATAL, takes=MS).gauge(
        "ending", *[0x109] * is_bad, seconds=0
    )
    c.add([GUILTY, kernel("asm_exc_page_fault")], 1, THREADS[1], weight=1, stream=FATAL, takes=MS)


def planted(name, path, is_bad=True):
    capture = Planted()
    SCENES[name][-1](capture, is_bad)
    return capture.save(path)


@pytest.mark.parametrize("name", SCENES)
def test_a_rule(name, tmp_path):
    kind, words, line, _ = SCENES[name]
    assert as_json("report", planted(name, tmp_path / "well.data", is_bad=False))["findings"] == []
    [finding] = as_json("report", planted(name, tmp_path / "it's ill.data"))["findings"]
    assert (finding["kind"], finding["line"]) == (kind, line), finding
    assert [each for each in words if each not in finding["text"]] == [], finding
    assert not line or "guilty (/srv/app.py:7)" in finding["text"]
    if (command := shlex.split(finding["command"]))[0] != "sudo":
        assert "no rows" not in run(*command[1:]).stdout


@pytest.mark.parametrize(("seconds", "kinds"), [(6, []), (60, ["memory_growth"])])
def test_a_rise_among_larger_swings_needs_more_readings(seconds, kinds, tmp_path):
    swinging = [(400 + 5 * second + 130 * (second % 7 == 3)) * MIB for second in range(seconds)]
    capture = Planted().gauge("rss", *swinging).save(tmp_path / "x.data")
    assert [each["kind"] for each in as_json("report", capture)["findings"]] == kinds


def test_the_costlier_comes_first_and_each_service_has_its_own(tmp_path):
    capture, loading = Planted(), py("_find_and_load", file="<frozen importlib._bootstrap>")
    for pid, seconds in ((1, 5), (2, 9), (3, 0)):
        thread = Thread(Process(pid, script=f"app{pid}.py", cgroup=f"/app{pid}"), pid)
        capture.rewind().runs([GUILTY, loading], seconds, thread).runs([OTHER], 10 - seconds, thread)
    findings = as_json("report", capture.save(tmp_path / "x.data"))["findings"]
    assert [(each["text"].split(":")[0], each["time_ns"]) for each in findings] == [
        ("python3 app2.py (pid 2)", 9 * S),
        ("python3 app1.py (pid 1)", 5 * S),
    ]


def test_findings_open_each_view_and_follow_the_span(tmp_path):
    well, ill = planted("imports", tmp_path / "a.data", False), planted("imports", tmp_path / "b.data")
    assert run("report", ill).stdout.startswith("1. Imports took 6.00 s")
    assert run("report", well).stdout.startswith("Nothing was found wrong")
    assert "--time 1,5 --table" in run("report", ill, "--time", "1,5").stdout.splitlines()[1]
    assert as_json("report", ill, "--time", "6,10")["findings"] == []
    assert "\n1. Imports took 6.00 s" in run("diff", well, ill).stdout.partition("Before")[0]
    assert [
        [each["kind"] for each in as_json("diff", *pair)["findings"]] for pair in ((well, ill), (ill, well))
    ] == [["imports"], []]


def test_a_capture_that_cannot_show_waits_is_not_called_healthy(shop: Path, waiting: Path):
    assert "Nothing was found" not in run("report", shop).stdout + run("report", waiting).stdout


def test_the_page(page: Page, tmp_path):
    name = next(iter(HOSTILE))
    path = Planted().runs([py(name), marker("[gc]")], 10).save(tmp_path / "x.data")
    [finding] = as_json("report", path)["findings"]
    page.open(export(path, "x.html"))
    assert page.text("#headline .findings") == finding["text"] and name in finding["text"]
    run("diff", path, path, "-o", tmp_path / "diff.html")
    page.open(tmp_path / "diff.html")
    assert page.text("#headline .findings") == finding["text"]


@pytest.mark.parametrize("columns", [40, 80, 200])
def test_the_first_screen_has_30_lines_whatever_there_is_to_say(columns, tmp_path):
    capture = Planted()
    for name in ("lock", "queries", "memory", "threads_of_a_pool", "storm", "out_of_memory", "blocking_call"):
        SCENES[name][-1](capture.rewind(), True)
    for number in range(50):
        capture.rewind().runs([py(f"job{number}", first_line=number)], 0.1)
    lines = run(
        "report", capture.save(tmp_path / "x.data"), env={"COLUMNS": str(columns)}
    ).stdout.splitlines()
    assert len(lines) <= 30 and lines[0].startswith("1. ") and "--table" in " ".join(lines[-5:])


def test_tables_on_request(shop: Path):
    first = run("report", shop).stdout
    assert "Packages" not in first and first.endswith(
        " --table packages,tree,processes,threads,functions,native\n"
    )
    asked = run("report", shop, "--table", "tree, packages").stdout
    assert "Packages" in asked and "call tree" in asked and "My code" not in asked
    assert "has no rows for that" in run("report", shop, "--table", "holders").stdout
    assert "findings, requests," in run("report", shop, "--table", "wait", status=2).stderr


def test_a_full_screen_keeps_my_large_functions(tmp_path):
    capture = Planted()
    for name in ("lock", "queries", "memory"):
        SCENES[name][-1](capture.rewind(), True)
    for number, thread in enumerate(CHILDREN * 2):
        capture.rewind().runs([py(f"large{number % 2}", first_line=40 + number % 2)], 40, thread=thread)
    capture.rewind().add([OTHER], weight=MIB, stream=Stream("first-touch", Unit.BYTES, Shape.POINTS, 0))
    shown = run("report", capture.save(tmp_path / "x.data"), env={"COLUMNS": "80"}).stdout
    assert "large0" in shown and "large1" in shown and len(shown.splitlines()) <= 30
    assert ("Running" in shown) == ("sleeping" in shown)
