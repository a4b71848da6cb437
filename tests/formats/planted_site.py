"""A web application in wall mode, with code of every origin and an idle thread. Every total is known."""

from formats.planted import EVAL, ROOT, WORKER
from support.capture import LIBC, MS, Capture, Frame, Mode, State, kernel, marker, native, py

LIB = "/usr/lib/python3.13"


def view(name: str, line: int, first_line: int) -> Frame:
    return py(name, line, "/srv/shop/views.py", first_line)


def django(name: str, file: str = "db/models/query.py") -> Frame:
    return py(name, 7, f"/srv/venv/lib/python3.13/site-packages/django/{file}")


def site() -> Capture:
    """A thread works for 16 s, in this order, and then another is idle for 4 s.

    orders calls total for 8 s: 6 s in django, then 2 s asleep there. ping runs 1 s and orders 3 s in pack, of
    which only ping's is in libz. Then 2 s in json, 1 s in django alone, and 1 s runnable in orders.
    """
    capture = Capture(Mode.WALL)
    handler = [*ROOT[:3], django("get_response", "core/handlers/base.py")]
    orders = [*handler, view("orders", 12, 10)]
    query = [*orders, view("total", 22, 20), django("QuerySet.get")]
    asleep = [native("poll", LIBC), kernel("do_poll"), kernel("__schedule"), marker("[sleeping]")]
    second = {"count": 100, "weight": 10 * MS}

    def run(frames: list[Frame], seconds: int) -> None:
        for _ in range(seconds):
            capture.add(frames, **second)

    run([*query, EVAL], 6)
    capture.add([*query, *asleep], weight=2000 * MS, state=State.SLEEPING)
    run([*handler, view("ping", 41, 40), view("pack", 31, 30), native("deflate")], 1)
    run([*handler, view("orders", 13, 10), view("pack", 32, 30), EVAL], 3)
    run([*handler, view("orders", 14, 10), py("dumps", file=f"{LIB}/json/__init__.py"), EVAL], 2)
    run([*handler, EVAL], 1)
    capture.add([*orders, EVAL, marker("[runnable]")], weight=1000 * MS, state=State.RUNNABLE)
    pool = [py("_worker", file=f"{LIB}/concurrent/futures/thread.py"), native("sem_wait", LIBC), asleep[-1]]
    return capture.add(pool, thread=WORKER, weight=4000 * MS, state=State.SLEEPING)
