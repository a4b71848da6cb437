"""Three tasks of some kind wait in `query` under `handler`. Prints a line once they all do."""

import asyncio
import json
import sys
import time


def in_python():
    asyncio.Task = asyncio.tasks.Task = asyncio.tasks._PyTask
    asyncio.Future = asyncio.futures.Future = asyncio.futures._PyFuture


async def query(sleep):
    await sleep(1000)


async def handler(kind):
    jobs = [asyncio.ensure_future(query(asyncio.sleep)) for _ in range(3)]
    asyncio.get_running_loop().call_later(0.01, lambda: print("ready", flush=True))
    if kind == "completed":
        for done in asyncio.as_completed(jobs):
            await done
    await asyncio.gather(*jobs)


def with_trio():
    import trio

    async def handler():
        async with trio.open_nursery() as nursery:
            for _ in range(3):
                nursery.start_soon(query, trio.sleep)
            await trio.sleep(0.01)
            print("ready", flush=True)

    trio.run(handler)


async def consume(jobs):
    await jobs.get()


async def ask(port):
    reader, _writer = await asyncio.open_connection("127.0.0.1", port)
    await reader.read(1)


async def answer(reader, _writer):
    await reader.read(1)


async def sockets():
    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    port, began = server.sockets[0].getsockname()[1], time.time()
    tasks = [
        asyncio.create_task(each) for each in (ask(port), query(asyncio.sleep), consume(asyncio.Queue()))
    ]
    await asyncio.sleep(0)
    since = time.time()
    await asyncio.sleep(0.3)
    print(json.dumps({"port": port, "began": began, "since": since}), flush=True)
    await server.serve_forever()
    return tasks


if sys.argv[1] == "trio":
    with_trio()
elif sys.argv[1] == "sockets":
    asyncio.run(sockets())
else:
    if sys.argv[1] == "python":
        in_python()
    asyncio.run(handler(sys.argv[1]))
