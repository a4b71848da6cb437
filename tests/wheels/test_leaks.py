"""pyebpf heap on a real Django worker under load, and on the buffers of NumPy and PyTorch."""

import concurrent.futures
from pathlib import Path

import pytest
from support.heap import growing, heap_of, lines_marked
from support.load import send
from support.product import started
from support.rough import descendants

SITE = Path(__file__).with_name("leaky_site.py")
ARRAYS = """
import numpy, torch
whole = numpy.ones((1000, 1000)); views = [whole[row] for row in range(10)]
table = numpy.array([bytes(1000) for _ in range(4000)], dtype=object)
weights = [torch.ones(500, 1000) for _ in range(3)]; slices = [each[1:] for each in weights]
print(flush=True); input()
"""


def heap_under_load(child, view):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        send(child.port, [f"/{view}"] * 300)
        reading = pool.submit(heap_of, [child.pid, *descendants(child.pid)][-1], "-d", 3)
        while not reading.done():
            send(child.port, [f"/{view}"] * 10)
    return reading.result()


@pytest.mark.parametrize(
    ("view", "marks"),
    [
        ("steady", ()),
        ("containers", ("SEEN", "audit.trail", "quote")),
        ("heavier", ("ERRORS", "BATCHES", "FILES")),
    ],
)
def test_each_leak_has_its_holder_and_line(view, marks, launch):
    with launch("gunicorn -b 127.0.0.1:{port} leaky_site") as child:
        heap = heap_under_load(child, view)
    assert growing(heap) == {f"leaky_site.{mark}": lines_marked(SITE, mark) for mark in marks}, heap[
        "holders"
    ][:8]


def test_tasks_that_never_finish(launch):
    with launch("uvicorn --no-access-log --lifespan off --port {port} leaky_site:asgi") as child:
        found = growing(heap_under_load(child, "hasty"))
    (line,) = lines_marked(SITE, "confirm")
    assert next(iter(found.items())) == (f"task confirm (leaky_site.py:{line}): receipt", {line})


def test_a_buffer_belongs_to_its_array_and_is_counted_once(wheels_python):
    with started(wheels_python, "-c", ARRAYS) as child:
        heap = heap_of(child.pid)
    rows = {row["path"]: row["bytes"] for row in heap["holders"]}
    found = [rows[f"__main__.{name}"] for name in ("whole", "table")]
    assert found == pytest.approx([8e6, 4e6], rel=0.1) and "__main__.views" not in rows
    assert rows.get("__main__.weights", 0) + rows.get("__main__.slices", 0) == pytest.approx(6e6, rel=0.1)
    assert heap["memory"]["buffers_bytes"] == pytest.approx(14e6, rel=0.1)
