"""Greenlets that wait, under the library that the argument names. It prints where each is parked."""

import gc
import json
import sys

import greenlet


def tell():
    parked = [one.gr_frame for one in gc.get_objects() if isinstance(one, greenlet.greenlet) and one.gr_frame]
    chains = []
    for frame in parked:
        chains.append([])
        while frame:
            chains[-1].append([frame.f_code.co_name, frame.f_lineno])
            frame = frame.f_back  # noqa: PLW2901
    print(json.dumps(chains), flush=True)


def export_report(job, wait):
    # Through C and back, so that part of the frame chain lies on the C stack that greenlet moves.
    sorted([job], key=lambda _: wait())


def send_mail(job, sleep):
    sleep(1000)


def brief(sleep):
    sleep(0.05)


def steady(spawn, sleep):
    while True:
        spawn(brief, sleep)
        sleep(0.01)


def with_hub(spawn, sleep, wait):
    for job in range(5):
        spawn(export_report, f"report-{job}", wait)
    spawn(send_mail, "mail", sleep)
    spawn(steady, spawn, sleep)
    sleep(0.1)
    spawn(tell)
    sleep(1000)


def with_sqlalchemy():
    import asyncio

    from sqlalchemy.util import await_only, greenlet_spawn

    async def handler():
        asyncio.get_running_loop().call_soon(lambda: print("parked", flush=True))
        await greenlet_spawn(export_report, "rows", lambda: await_only(asyncio.sleep(1000)))

    asyncio.run(handler())


def without_hub():
    jobs = [greenlet.greenlet(export_report) for _ in range(700)]
    for number, job in enumerate(jobs):
        job.switch(f"report-{number}", lambda: greenlet.getcurrent().parent.switch() or 0)
    for job in jobs[300:]:
        job.switch()
    print("parked", flush=True)
    sys.stdin.readline()


if sys.argv[1] == "plain":
    without_hub()
elif sys.argv[1] == "gevent":
    import gevent.event

    with_hub(gevent.spawn, gevent.sleep, gevent.event.Event().wait)
elif sys.argv[1] == "eventlet":
    import eventlet

    with_hub(eventlet.spawn, eventlet.sleep, eventlet.Event().wait)
else:
    with_sqlalchemy()
