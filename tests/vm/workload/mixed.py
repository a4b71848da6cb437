"""Locks, sockets, a pool, system calls and faults, for ever. It writes its server's port to mixed.ready."""

import ctypes
import mmap
import os
import socket
import threading
import time

lock = threading.Lock()
pool = ctypes.CDLL("./pool.so")


def hold(taken):
    with lock:
        taken.set()
        time.sleep(0.2)


def want():
    taken = threading.Event()
    threading.Thread(target=hold, args=(taken,)).start()
    taken.wait()
    with lock:
        pass


def hang(connection):
    connection.settimeout(3600)
    connection.recv(1)


def delegate():
    pool.work(150)


def ask():
    for _ in range(5):
        os.getppid()


def touch():
    with mmap.mmap(-1, 1 << 20, flags=mmap.MAP_PRIVATE) as memory:
        memory[::4096] = bytes(256)


server = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=hang, args=(socket.create_connection(server.getsockname()),)).start()
with open("mixed.port", "w") as file:
    file.write(str(server.getsockname()[1]))
os.rename("mixed.port", "mixed.ready")
while True:
    for step in (want, delegate, ask, touch):
        step()
