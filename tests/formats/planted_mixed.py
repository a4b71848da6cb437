"""Random wall captures with everything: pools, awaiting, wakers, the GIL, events, several processes."""

import random

from formats.planted import EVAL
from support.capture import (
    LIBC,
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

AWAITS = Stream("awaits", Unit.TIME, Shape.POINTS, 0)
CALLS = Stream("syscalls:sys_enter_read", Unit.COUNT, Shape.POINTS, 0)
RSS = Stream("rss", Unit.BYTES, Shape.GAUGE, 0)
PROCESSES = [Process(100), Process(200, "celery", "tasks.py")]
THREADS = [Thread(process, process.pid + n, python_name=f"T{n}") for process in PROCESSES for n in range(3)]
MINE = ["orders", "total", "render", "price", "audit"]
LOCK = [native("__new_sem_wait_slow64", LIBC), kernel("futex_wait"), marker("[sleeping]")]
RECEIVE = [native("recv", LIBC), kernel("tcp_recvmsg"), marker("[sleeping]")]
POOL = [native("start_thread", LIBC), native("blas_thread_server"), native("dgemm")]
IDLE = [py("_worker", 81, "/usr/lib/python3.13/concurrent/futures/thread.py", 69), *LOCK]
STEP = 10 * MS


def mine(name: str, offset: int = 1):
    first = 10 * MINE.index(name) + 10
    return py(name, first + offset, "/srv/shop/views.py", first)


def python_stack(rng: random.Random) -> list:
    own = [mine(name, rng.randint(1, 3)) for name in rng.sample(MINE, rng.randint(0, 3))]
    library = [py(rng.choice(["get", "dumps"]), file="/v/site-packages/django/db.py")] * rng.randint(0, 1)
    return [py("serve", file="/v/site-packages/gunicorn/sync.py"), *own, *library]


def add_step(capture: Capture, rng: random.Random) -> None:
    stack, thread = python_stack(rng), rng.choice(THREADS)
    asleep = {"weight": STEP, "state": State.SLEEPING, "waits": 1, "measured": True}
    match rng.choice(["run", "run", "native", "pool", "lock", "socket", "idle", "gil", "queued"]):
        case "run":
            capture.add([*stack, EVAL], 1, thread, weight=STEP, gil=True)
        case "native":
            capture.add([*stack, native("deflate")], 1, thread, weight=STEP)
        case "pool":
            capture.add(POOL, 1, thread, weight=STEP, pool_caller=stack)
        case "lock":
            capture.add(
                [*stack, *LOCK], 1, thread, waker=python_stack(rng), labels={"wait": "lock"}, **asleep
            )
        case "socket":
            labels = {"wait": "socket", "peer": rng.choice(["10.0.0.1:5432", "10.0.0.2:6379"])}
            capture.add([*stack, *RECEIVE], 1, thread, labels=labels, **asleep)
        case "idle":
            capture.add(IDLE, 1, thread, labels={"wait": "lock"}, **asleep)
        case "gil":
            waiter = [*stack, marker("[GIL wait]")]
            capture.add(
                waiter, 1, thread, weight=STEP, state=State.GIL_WAIT, holder=[*python_stack(rng), EVAL]
            )
        case "queued":
            capture.add([*stack, marker("[runnable]")], 1, thread, weight=STEP, state=State.RUNNABLE)


def mixed(seed: int, steps: int = 600) -> Capture:
    rng = random.Random(seed)
    capture = Capture(Mode.WALL)
    capture.add([*python_stack(rng), EVAL], weight=STEP)
    for _ in range(steps - 1):
        # These two are points, so they stay clear of the edges of the page's bins.
        capture.now += STEP // 2
        process = rng.choice(PROCESSES)
        task = Thread(process, process.pid, python_name="T0", task="awaiting")
        waiting = [marker("[awaiting]"), *python_stack(rng)]
        capture.add(waiting, 1, task, stream=AWAITS, weight=7 * STEP, state=State.SLEEPING, takes=0)
        capture.add(
            python_stack(rng), 1, rng.choice(THREADS), stream=CALLS, weight=rng.randint(1, 9), takes=0
        )
        capture.now -= STEP // 2
        add_step(capture, rng)
    return capture
