"""A FastAPI service. /order and /status are healthy; each other route has one fault, at a marked line."""

import asyncio
import gc
import hashlib
import os
import time

import fastapi
import pydantic


class Order(pydantic.BaseModel):
    number: int
    lines: list[str]


app = fastapi.FastAPI()
TOKEN = asyncio.Lock()
if "GRAPH" in os.environ:
    GRAPH = [{"edges": [number]} for number in range(700_000)]
    gc.set_threshold(700, 1, 1)


@app.get("/order")
async def order() -> Order:
    await asyncio.sleep(0.002)
    return Order(number=1, lines=[f"line {number}" for number in range(50)])


@app.get("/status")
def status():
    return {"digest": hashlib.sha256(b"x" * 10_000).hexdigest()}


@app.get("/rates")
async def rates():
    time.sleep(0.05)  # planted: blocked_loop
    return {}


@app.get("/statement")
async def statement():
    total = sum(number * number % 7 for number in range(2_000_000))  # planted: computing_loop
    return {"total": total}


@app.get("/label")
def label():
    time.sleep(0.5)  # planted: full_threads
    return {}


@app.get("/pay")
async def pay():
    async with TOKEN:  # planted: async_lock
        await asyncio.sleep(0.02)
    return {}


@app.get("/routes")
async def routes():
    gc.collect()  # planted: collector
    return {}
