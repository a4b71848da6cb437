"""FastAPI on uvicorn and uvloop, where one await has most of the latency. It prints its port."""

import asyncio
import socket

import anyio
import uvicorn
from fastapi import FastAPI

app = FastAPI()


@app.middleware("http")
async def audit(request, call_next):
    """Starlette runs the rest of the request in a task of an anyio group."""
    return await call_next(request)


async def fraud_check():
    await asyncio.sleep(0.25)


async def reserve():
    sum(range(100000))
    await asyncio.sleep(0.01)


@app.get("/checkout")
async def checkout():
    async with anyio.create_task_group() as group:
        group.start_soon(reserve)
    await asyncio.wait_for(asyncio.gather(fraud_check()), 10)
    return {}


@app.get("/price")
async def price():
    return {"price": sum(range(20000))}


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, loop="uvloop", log_level="warning")).run([listener])
