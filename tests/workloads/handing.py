"""Two lines hand a library's function to a pool, in turn or at once. Prints the CPU time of each line's jobs.

`first` asks for timeit() and `second` for repeat(), so a job's stack tells whose it is.
"""

import asyncio
import concurrent.futures
import functools
import json
import multiprocessing
import sys
import threading
import time
import timeit

ROUNDS = 3
WORK = {"stmt": "sum(range(1000))", "timer": time.thread_time}
spent = {"first": 0, "second": 0}


def threads_of(kind):
    if kind == "anyio":
        import anyio.to_thread

        return anyio.to_thread.run_sync
    if kind == "asgiref":
        from asgiref.sync import sync_to_async

        return lambda job: sync_to_async(job, thread_sensitive=False)()
    if kind == "to_thread":
        return asyncio.to_thread
    return lambda job: asyncio.get_running_loop().run_in_executor(None, job)


def with_tasks(kind, order):
    hand_over = threads_of(kind)

    async def first():
        for _ in range(2 * ROUNDS):
            spent["first"] += await hand_over(LONG)

    async def second():
        for _ in range(2 * ROUNDS if order == "in_turn" else 6 * ROUNDS):
            spent["second"] += (await hand_over(SHORT))[0]

    async def main():
        await hand_over(functools.partial(time.sleep, 0.5))
        if order == "at_once":
            # Nothing awaits a job while its thread starts, which takes long in a free-threaded build.
            await asyncio.gather(*(hand_over(functools.partial(time.sleep, 0.1)) for _ in range(4)))
            await asyncio.gather(first(), second())
        else:
            await first()
            await second()

    asyncio.run(main())


def processes_of(kind):
    """Gives a function that runs a job twice."""
    if kind == "joblib":
        import joblib

        return lambda job: joblib.Parallel(n_jobs=2)([(job, (), {})] * 2)
    tool, _, method = kind.partition("-")
    context = multiprocessing.get_context(method)
    if tool in ("pool", "renewed"):
        pool = context.Pool(2, maxtasksperchild=20 if tool == "renewed" else None)
        return lambda job: pool.starmap(job, [()] * 2, 1)
    executor = concurrent.futures.ProcessPoolExecutor(2, context)
    return lambda job: [future.result() for future in [executor.submit(job) for _ in range(2)]]


def with_processes(kind, order):
    twice = processes_of(kind)
    twice(functools.partial(time.sleep, 0.3))

    def first():
        for _ in range(3 * ROUNDS):
            spent["first"] += sum(twice(LONG))

    def second():
        for _ in range(3 * ROUNDS):
            spent["second"] += sum(times[0] for times in twice(SHORT))

    other = threading.Thread(target=second)
    if order == "at_once":
        other.start()
    first()
    other.join() if order == "at_once" else second()


def with_brief_calls(kind, seconds, parts="1", threads="one"):
    """The two lines take turns, with calls of about 12 and 4 ms or a part of that."""
    twice = processes_of(kind)
    long = functools.partial(LONG, number=LOOPS // 5 // int(parts))
    short = functools.partial(SHORT, number=LOOPS // 15 // int(parts))

    def first():
        spent["first"] += sum(twice(long))

    def second():
        spent["second"] += sum(times[0] for times in twice(short))

    twice(functools.partial(time.sleep, 0.3))
    while sum(spent.values()) < float(seconds):
        for line in (first, second):
            if threads == "one":
                line()
            else:
                thread = threading.Thread(target=line)
                thread.start()
                thread.join()
        sum(range(200000 // int(parts)))


def with_a_pool_each(seconds):
    pools = [processes_of("pool-fork") for _ in spent]

    def first():
        while sum(spent.values()) < float(seconds):
            spent["first"] += sum(pools[0](functools.partial(LONG, number=LOOPS // 5)))
            time.sleep(0.01)

    def second():
        while sum(spent.values()) < float(seconds):
            spent["second"] += sum(
                times[0] for times in pools[1](functools.partial(SHORT, number=LOOPS // 15))
            )
            time.sleep(0.01)

    other = threading.Thread(target=second)
    other.start()
    first()
    other.join()


def beside_other_waiters(kind):
    """`second` waits for threads and for another pool, while a task or a thread gives the jobs."""
    context = multiprocessing.get_context("fork")
    busy, other = (concurrent.futures.ProcessPoolExecutor(1, context) for _ in range(2))
    threads, done = concurrent.futures.ThreadPoolExecutor(1), threading.Event()
    for pool in (busy, other):
        pool.submit(int).result()

    def second(pool):
        while not done.is_set():
            pool.submit(time.sleep, 0.2).result()

    def first():
        for future in concurrent.futures.as_completed([busy.submit(LONG) for _ in range(2 * ROUNDS)]):
            spent["first"] += future.result()

    async def task():
        for _ in range(2 * ROUNDS):
            await asyncio.get_running_loop().run_in_executor(busy, LONG)

    for pool in (threads, other):
        threading.Thread(target=second, args=(pool,)).start()
    asyncio.run(task()) if kind == "task" else first()
    done.set()


def straggle():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        jobs = [(WORK["stmt"], "pass", WORK["timer"], n * LOOPS) for n in (4, 16)]
        spent["first"], spent["second"] = pool.starmap(timeit.timeit, jobs, 1)


def pickle_much():
    rows = [{"id": i, "name": f"n{i}"} for i in range(30000)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(len, [rows] * 40, chunksize=1)


if __name__ == "__main__":
    LOOPS = int(0.06 / min(timeit.repeat(number=100, **WORK)) * 100)
    LONG = functools.partial(timeit.timeit, number=3 * LOOPS, **WORK)
    SHORT = functools.partial(timeit.repeat, number=LOOPS, repeat=1, **WORK)
    print("ready", flush=True)
    sys.stdin.readline()
    globals()[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(spent), flush=True)
    sys.stdin.readline()
