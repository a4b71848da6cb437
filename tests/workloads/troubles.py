"""troubles.py NAME: a program with that trouble, at the line that ends in its name."""

import ctypes
import http.client
import http.server
import os
import signal
import socket
import sys
import threading
import time
from types import SimpleNamespace

SEEN = []
STOCK, LEDGER = threading.Lock(), threading.Lock()
BOTH = threading.Barrier(3)


def pay():
    with STOCK:
        BOTH.wait()
        LEDGER.acquire()  # pay


def refund():
    with LEDGER:
        BOTH.wait()
        STOCK.acquire()  # refund


def deadlock():
    for job in (pay, refund):
        threading.Thread(target=job, daemon=True).start()
    BOTH.wait()
    idle()


def idle():
    socket.create_server(("127.0.0.1", 0)).accept()


class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        checkout(SimpleNamespace(method=self.command))
        self.send_response_only(200)
        self.end_headers()


def checkout(request):
    sum(range(500000))


def serve():
    server = http.server.HTTPServer(("127.0.0.1", 0), Shop)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    while True:
        client = http.client.HTTPConnection(*server.server_address)
        client.request("GET", "/")
        client.getresponse().read()
        client.close()


def spin():
    while True:
        sum(range(100000))  # spin


def leak():
    while True:
        SEEN.append(b"x" * 40000)  # leak
        time.sleep(0.005)


def fault():
    time.sleep(1)
    ctypes.string_at(8)  # fault


def kill():
    time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)  # kill


def hoard():
    time.sleep(1)
    while True:
        SEEN.append(b"x" * 1000000)  # hoard


print("ready", flush=True)
globals()[sys.argv[1]]()
