"""Work that real libraries hand on, or do under other names. Prints what its own clocks say."""

import asyncio
import json
import sys
import time
from pathlib import Path

spent = {"first": 0, "second": 0}


def with_sqlalchemy():
    from sqlalchemy import column, select, table, text
    from sqlalchemy.ext.asyncio import create_async_engine

    names = [f"c{number}" for number in range(400)]

    async def query(connection, width):
        chosen = select(table("t", *map(column, names[:width])))
        await connection.execute(chosen, execution_options={"compiled_cache": None})

    async def first(connection):
        await query(connection, 400)

    async def second(connection):
        await query(connection, 100)

    async def main():
        engine = create_async_engine("sqlite+aiosqlite://")
        async with engine.connect() as connection:
            await connection.execute(text(f"create table t ({','.join(names)})"))
            while sum(spent.values()) < 3:
                for line in (first, second):
                    began = time.thread_time()
                    await line(connection)
                    spent[line.__name__] += time.thread_time() - began
        await engine.dispose()

    asyncio.run(main())


def with_loaders():
    from torch.utils.data import DataLoader

    def load(_):
        began = time.thread_time()
        while time.thread_time() < began + 0.02:
            sum(range(2000))
        return time.thread_time() - began

    def first():
        for seconds in DataLoader(range(75), num_workers=2, collate_fn=load):
            spent["first"] += seconds

    def second():
        for seconds in DataLoader(range(25), num_workers=2, collate_fn=load):
            spent["second"] += seconds

    first()
    second()


def with_template():
    import jinja2

    Path("page.html").write_text("<h1>{{ title }}</h1>\n{{ rows|sort|first }}\n" + "<p>text</p>\n" * 38)
    page = jinja2.Environment(loader=jinja2.FileSystemLoader(Path.cwd())).get_template("page.html")
    rows, end = [number * 7919 % 10007 for number in range(10000)], time.process_time() + 1
    while time.process_time() < end:
        page.render(title="x", rows=rows)


def with_numba():
    import numba

    @numba.njit(parallel=True)
    def simulate(steps):
        total = 0.0
        for step in numba.prange(steps):
            total += step**0.3
        return total

    def first():
        while time.process_time() < end:
            simulate(20_000_000)

    simulate(1)
    end = time.process_time() + 3
    first()


def with_cloudpickle():
    import joblib

    def crunch(count):
        return sum(range(count))

    joblib.Parallel(n_jobs=2)(joblib.delayed(crunch)(40_000_000) for _ in range(4))


def with_numpy():
    import numpy as np

    values = [np.zeros((3, 4), np.float32), np.int16(-5), np.float64(0.5), np.float32(0.25), np.True_]
    print(len(values), flush=True)
    sys.stdin.readline()


globals()[sys.argv[1]]()
print(json.dumps(spent))
