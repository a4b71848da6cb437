"""pyebpf heap, against tracemalloc, the collector's own counts, and leaks that are planted."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support import product
from support.heap import growing, heap_of, lines_marked
from support.interpreters import require
from support.product import WORKLOADS, folded, let_settle, report_of, run, started
from support.rough import descendants, under

HOLDING, LEAKING = WORKLOADS / "holding.py", WORKLOADS / "leaking.py"
VERSIONS = ("3.8", "3.9", "3.10", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
HOLDERS = {
    "SEEN": "__main__.SEEN",
    "QUEUE": "__main__.QUEUE",
    "chain": "__main__.chain",
    "_entries": "__main__.worker.cache._entries",
    "shared": "__main__.Cache.shared",
    "price": "__main__.price",
    "history": "__main__.closure.history",
    "both": "__main__.FIRST and __main__.SECOND",
    "ERRORS": "__main__.ERRORS",
    "NUMBERS": "__main__.NUMBERS",
    "JOBS": "__main__.JOBS",
    "cycles": "[cycles that await the collector]",
    "local": "frame main (holding.py): local",
}


def expect_own_measures(heap, own):
    rows = {row["path"]: row for row in heap["holders"]}
    found = {name: rows[path]["bytes"] for name, path in HOLDERS.items()}
    (tasks,) = (
        row for path, row in rows.items() if path.startswith("task handle") and path.endswith(": payload")
    )
    assert {**found, "payload": tasks["bytes"]} == pytest.approx(own["bytes"], rel=0.1)
    assert heap["bytes"] < heap["memory"]["rss_bytes"]
    assert (rows["__main__.SEEN"]["items"], tasks["items"]) == (20000, 300)
    counts = {row["name"]: row["count"] for row in heap["types"]}
    for name in ("Row", "Slotted", "Link", "Cycle"):
        assert counts[f"__main__.{name}"] == own["counts"][name]
    assert (
        sum(row["bytes"] for row in heap["holders"])
        == sum(row["bytes"] for row in heap["types"])
        == heap["bytes"]
    )


@pytest.mark.parametrize(
    "name", ["debian", "pyenv-3.13", "musl-3.11", *(f"conda-{each}" for each in VERSIONS)]
)
def test_holders_and_counts_are_the_programs_own(name):
    with started(require(name).executable, HOLDING) as child:
        let_settle(child.pid)
        heap = heap_of(child.pid)
        status = Path(f"/proc/{child.pid}/smaps_rollup").read_text()
    expect_own_measures(heap, json.loads(child.greeting))
    parts = [heap["memory"][f"{kind}_bytes"] for kind in ("objects", "buffers", "free", "native", "files")]
    assert sum(parts) == heap["memory"]["rss_bytes"]
    assert sum(parts[:4]) == pytest.approx(1024 * int(status.split("Anonymous:")[1].split()[0]), rel=0.01)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "conditions", "variables"),
    [
        ("debian", ("deep", "forked", "reserved", "rivals", "stops"), {}),
        ("conda-3.13", (), {"PYTHONDEVMODE": "1"}),
    ],
    ids=str,
)
def test_in_a_forked_worker_and_with_the_debug_allocator(name, conditions, variables):
    with under(conditions, require(name), HOLDING, env=os.environ | variables) as child:
        heap = heap_of(descendants(child.pid)[-1])
    expect_own_measures(heap, json.loads(child.greeting))


@pytest.fixture(scope="module")
def holding():
    with started(require("debian").executable, HOLDING) as child:
        yield child.pid


def test_no_key_or_value_is_shown_unasked(holding, capture):
    shown = run("heap", holding, "-n", 0, "-o", capture).stdout + run("heap", holding, "--json").stdout
    assert "__main__.REGISTRY" in shown and "\\x1b[2Jodd" in shown and "\x1b" not in shown
    assert "secret" not in shown + run("export", capture, "-f", "folded").stdout
    with_keys = run("heap", holding, "-n", 0, "--keys").stdout
    assert "REGISTRY['secret-tenant']" in with_keys and "secret value" not in with_keys


def test_no_json_key_is_gone(holding):
    heap = heap_of(holding)
    levels = {
        f"{kind}_bytes"
        for kind in ["objects", "buffers", "free", "native", "files", "rss", "shared", "swapped"]
    }
    assert {
        "pid",
        "python",
        "objects",
        "bytes",
        "unread",
        "no_lines",
        "growing",
        "threads_started_by",
    } <= set(heap)
    assert {*levels, "descriptors", "threads"} <= set(heap["memory"]) & set(heap["growth"])
    assert {
        "path",
        "type",
        "bytes",
        "items",
        "types",
        "grows",
        "growth_bytes",
        "growth_items",
        "grown_by",
    } <= set(heap["holders"][0])
    assert {"name", "count", "bytes"} <= set(heap["types"][0])


def test_a_capture_has_the_same_figures(holding, tmp_path):
    before, after = tmp_path / "before.data", tmp_path / "after.data"
    heap = heap_of(holding, "-o", before)
    rows = {row["path"]: row["bytes"] for row in heap["holders"]}
    profile = folded(before)
    assert profile.total == heap["bytes"]
    assert profile.through("__main__.SEEN").total == rows["__main__.SEEN"]
    assert report_of(before)["mine"]["functions"][0]["name"] == "__main__.SEEN"
    for name in ("held.html", "held.pprof"):
        run("export", before, "-o", tmp_path / name)
    with started(
        require("debian").executable, "-c", "SEEN = bytes(10**8); print(flush=True); input()"
    ) as child:
        heap_of(child.pid, "-o", after)
    changes = run("diff", before, after).stdout
    assert (
        "Larger overall" in changes
        and "scaled" not in changes
        and "__main__.SEEN" in "".join(changes.splitlines()[:3])
    )


@pytest.mark.parametrize(
    ("name", "conditions"),
    [
        ("debian", ()),
        ("conda-3.9", ("deep", "forked")),
        ("conda-3.14t", ()),
        ("conda-3.15", ("rivals", "stops")),
    ],
    ids=str,
)
def test_each_growing_holder_has_the_lines_that_add_to_it(name, conditions):
    with under(conditions, require(name), LEAKING, "containers") as child:
        heap = heap_of(descendants(child.pid)[-1], "-d", 2)
    marks = ("SEEN", "audit.trail", "quote", "ERRORS")
    assert growing(heap) == {f"__main__.{mark}": lines_marked(LEAKING, mark) for mark in marks}


def grow(leak, *flags):
    with started(require("debian").executable, LEAKING, leak) as child:
        return run("heap", child.pid, "-d", 1.6, *flags).stdout


@pytest.mark.full
def test_files_and_threads_that_pile_up():
    heap = json.loads(grow("handles", "--json"))
    assert {"descriptors", "threads"} <= set(heap["growing"])
    assert growing(heap)["__main__.FILES"] == lines_marked(LEAKING, "FILES")
    assert {line["line"] for line in heap["threads_started_by"]} == lines_marked(LEAKING, "threads")


@pytest.mark.parametrize("name", ["debian", "conda-3.9", "conda-3.13"])
def test_the_variables_of_parked_greenlets(name):
    script = """import greenlet
def park():
    payload = bytes(20000); main.switch()
main = greenlet.getcurrent(); parked = [greenlet.greenlet(park) for _ in range(100)]
for each in parked: each.switch()
print(flush=True); input()"""
    with started(require(name).executable, "-c", script) as child:
        first = heap_of(child.pid)["holders"][0]
    assert (first["path"], first["items"]) == ("frame park (<string>): payload", 100)


@pytest.mark.full
def test_tasks_that_never_finish():
    (line,) = lines_marked(LEAKING, "payload")
    heap = json.loads(grow("tasks", "--json"))
    assert next(iter(growing(heap).items())) == (f"task poll (leaking.py:{line}): payload", {line})


@pytest.mark.full
@pytest.mark.parametrize(
    ("leak", "verdict"),
    [("native", "Native memory grew"), ("mapped", "Mapped files grew"), ("nothing", "Nothing grows")],
)
def test_no_line_is_blamed_for_what_is_not_pythons(leak, verdict):
    (said,) = grow(leak).split("\n\n")[1].splitlines()[1:]
    assert said.startswith(verdict)


@pytest.mark.full
def test_without_root_all_but_the_lines_is_given():
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        os.chmod(directory, 0o755)
        patch.setattr(product, "PYEBPF", shutil.copy(product.PYEBPF, directory))
        with started(*NOBODY, "/usr/bin/python3", shutil.copy(LEAKING, directory), "containers") as child:
            heap = heap_of(child.pid, "-d", 1.6, prefix=NOBODY)
        refused = run("heap", os.getpid(), prefix=NOBODY, check=False)
    assert growing(heap)["__main__.SEEN"] == set() and "sudo" in heap["no_lines"]
    assert refused.returncode == 1 and "no permission" in refused.stderr


def test_what_is_not_python_is_refused():
    with started("sh", "-c", "echo; read line") as child:
        assert "is not CPython" in run("heap", child.pid, check=False).stderr
    assert "there is no process" in run("heap", child.pid, check=False).stderr
    assert run("heap", "-p", "1,2", check=False).returncode == 2


@pytest.mark.full
def test_old_versions_and_other_allocators():
    with started(require("pyenv-3.7").executable, "-c", "print(flush=True); input()") as child:
        assert "from 3.8" in run("heap", child.pid, check=False).stderr
    with started(require("debian").executable, HOLDING, env={"PYTHONMALLOC": "malloc"}) as child:
        done = run("heap", child.pid)
    assert "__main__.SEEN" in done.stdout and "PYTHONMALLOC" in done.stderr
