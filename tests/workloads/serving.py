"""Units of work with the standard library alone: an HTTP server, calls in a loop, and asyncio tasks."""

import asyncio
import http.server
import os
import socketserver
import sys
import threading
import time

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))

from handlers import burn, for_tenant, length, query, rarely, take_times, tenant_variable, timed


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, text=""):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(text), text.encode()))

    def do_NAP(self):
        with timed("nap"):
            time.sleep(length("nap", 0.01))
        self.answer()

    def do_SPIN(self):
        with timed("spin"):
            burn(length("spin", 0.006))
        self.answer()

    def do_LIST(self):
        for _ in range(int(self.path[1:])):
            query(0.001)
        time.sleep(0.005)
        self.answer()

    def do_RARE(self):
        rarely(self.path[1:])
        self.answer()

    def do_HANG(self):
        time.sleep(600)

    def do_PING(self):
        self.answer()

    def do_TIMES(self):
        self.answer(take_times())


class OneAtATime(Handler):
    def answer(self, text=""):
        self.close_connection = True
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(text), text.encode()))


class Database(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            time.sleep(float(line))
            self.wfile.write(b".")


def serve(kind):
    socketserver.TCPServer.request_queue_size = 128
    base = socketserver.TCPServer if kind == "serial" else socketserver.ThreadingTCPServer
    server = base(("127.0.0.1", 0), {"serial": OneAtATime, "threads": Handler, "database": Database}[kind])
    print(server.server_address[1], flush=True)
    server.serve_forever()


class Order:
    def __init__(self, number):
        self.number = number
        self.owner = {"tenant": "t%d" % (number % 10), "tags": [1.5, "<b>\x1b" + "x" * 200]}


def crunch(order):
    with timed("crunch"):
        burn(length("crunch", 0.008))


def ship(order):
    tenant_variable.set(order.owner["tenant"])
    with timed("ship"):
        time.sleep(for_tenant(order.owner["tenant"]))


def sign_in(order):
    """For a while the variable is still the last order's."""
    with timed("sign_in"):
        time.sleep(0.004)
        tenant_variable.set(order.owner["tenant"])
        time.sleep(0.04)


async def deliver(order):
    tenant_variable.set(order.owner["tenant"])
    with timed("deliver"):
        await asyncio.sleep(for_tenant(order.owner["tenant"]))


def in_loop(name, orders):
    function = globals()[name]
    for order in orders:
        function(order)


def in_threads(name, orders):
    threads = [threading.Thread(target=in_loop, args=(name, orders[i::3])) for i in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def in_tasks(name, orders):
    async def work(mine):
        for order in mine:
            await asyncio.create_task(globals()[name](order))

    async def main():
        await asyncio.gather(*(work(orders[i::3]) for i in range(3)))

    asyncio.run(main())


def work(how, name, count):
    orders = [Order(number) for number in range(int(count))]
    print(flush=True)
    sys.stdin.readline()
    globals()[how](name, orders)
    print(take_times(), flush=True)
    sys.stdin.readline()


globals()[sys.argv[1]](*sys.argv[2:])
