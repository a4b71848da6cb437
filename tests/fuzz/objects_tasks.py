"""The asyncio tasks of objects_program.py: one for each way in which a task can await another."""

import asyncio
import sys

# Stand-ins for libraries that pyebpf knows by the names of their files and functions.
ANYIO = """
class Scope:
    __slots__ = ("other", "_host_task")

class Group:
    async def hold(self, task, host, forever):
        def task_done(_):
            return self
        self.cancel_scope = Scope()
        self.cancel_scope._host_task = host
        task.add_done_callback(task_done)
        await forever
"""
SQLALCHEMY = """
async def greenlet_spawn(greenlet, function, forever):
    context = greenlet.greenlet(function)
    context.switch(context.parent)
    await forever
"""


def library(source, file):
    scope = {}
    exec(compile(source, file, "exec"), scope)
    return scope


def forever():
    return asyncio.get_running_loop().create_future()


async def leaf():
    await forever()


async def by_await():
    await asyncio.create_task(leaf())


async def by_gather():
    await asyncio.gather(leaf(), forever())


async def by_shield():
    await asyncio.shield(leaf())


async def by_wait():
    await asyncio.wait([asyncio.create_task(leaf())])


async def by_wait_for():
    await asyncio.wait_for(asyncio.create_task(leaf()), 3600)


async def by_completion():
    await next(iter(asyncio.as_completed([leaf()])))


async def by_python_task():
    await asyncio.tasks._PyTask(asyncio.sleep(3600))


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf())


async def by_anyio():
    group = library(ANYIO, "anyio/_backends/_asyncio.py")["Group"]()
    await group.hold(asyncio.create_task(leaf()), asyncio.current_task(), forever())


def query(parent):
    parent.switch()


def run(stop, expect, greenlet):
    async def main():
        ways = [by_await, by_gather, by_shield, by_wait, by_wait_for, by_completion, by_anyio]
        ways += [by_group] if sys.version_info >= (3, 11) else []
        expect("tasks", "leaf;", *(f"{way.__name__};" for way in ways))
        coroutines = [way() for way in ways]
        coroutines.append(by_python_task())
        expect("tasks", "by_python_task;[task];sleep;" if sys.version_info >= (3, 8) else "leaf;")
        if greenlet:
            spawn = library(SQLALCHEMY, "sqlalchemy/util/concurrency.py")["greenlet_spawn"]
            coroutines.append(spawn(greenlet, query, forever()))
            expect("tasks", "greenlet_spawn;query;")
        tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
        for _ in range(5):
            await asyncio.sleep(0)
        tasks.append(asyncio.create_task(leaf()))  # It has not started.
        stop()

    asyncio.run(main())
