"""A server, its client and some tasks, for ever. It makes served.ready."""

import asyncio
import socket
import threading
import time


def answer(connection):
    while connection.recv(1):
        time.sleep(0.1)
        connection.sendall(b"!")


def ask(connection):
    while True:
        connection.sendall(b"?")
        connection.recv(1)


async def run_tasks():
    open("served.ready", "w").close()
    while True:
        await asyncio.create_task(asyncio.sleep(0.2))


server = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=ask, args=(socket.create_connection(server.getsockname()),)).start()
threading.Thread(target=answer, args=(server.accept()[0],)).start()
asyncio.run(run_tasks())
