"""Waits of every kind, each in a function of its own. Prints what its own timers and counters say."""

import json
import multiprocessing
import os
import resource
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time


def on_lock(lock):
    lock.acquire(timeout=60)


def on_sleep():
    time.sleep(60)


def on_poll(first, second):
    select.select([first, second], [], [], 60)


def on_pipe(end):
    os.read(end, 1)


def on_child():
    # With a pipe of its own, the child lasts as long as we do, whatever our input is.
    subprocess.call([sys.executable, "-S", "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE)


def on_socket(connection):
    connection.recv(1)


def on_timeout(connection):
    connection.settimeout(60)
    connection.recv(1)


def on_select(connection):
    select.select([connection], [], [], 60)


def on_unix(connection):
    connection.recv(1)


def on_client(connection):
    connection.recv(1)


def listen(family, address):
    server = socket.socket(family)
    server.bind(address)
    server.listen(8)
    return server


def connect(server):
    client = socket.socket(server.family)
    client.connect(server.getsockname())
    return client


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=function.__name__, daemon=True)
    thread.start()
    return thread


def scheduled(thread):
    """Its seconds on a CPU, and its seconds of waiting for one."""
    with open(f"/proc/self/task/{thread.native_id}/schedstat") as counters:
        return [int(word) / 1e9 for word in counters.read().split()[:2]]


def let_others_block(seconds):
    """Returns once no other thread has run for so long."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    before = None
    while before != (before := [scheduled(thread) for thread in others]):
        time.sleep(seconds)


def kinds(path):
    tcp, local = listen(socket.AF_INET, ("127.0.0.1", 0)), listen(socket.AF_UNIX, path)
    silent, lock = connect(tcp), threading.Lock()
    lock.acquire()
    began = time.time()
    start(on_client, tcp.accept()[0])
    start(on_lock, lock)
    start(on_sleep)
    start(on_poll, os.pipe()[0], os.pipe()[0])
    start(on_pipe, os.pipe()[0])
    start(on_child)
    start(on_unix, connect(local))
    for function in (on_socket, on_timeout, on_select):
        start(function, connect(tcp))
    let_others_block(0.3)
    print(json.dumps({"port": tcp.getsockname()[1], "began": began, "since": time.time()}), flush=True)
    sys.stdin.read()
    silent.close()


def flush_to_disk(directory):
    with tempfile.TemporaryFile(dir=directory) as file:
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        for _ in range(20):
            file.write(b"x" * 65536)
            file.flush()
            os.fsync(file.fileno())
        print(resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before)


def database(server):
    connection = server.accept()[0]
    while connection.recv(1):
        time.sleep(0.0002)
        connection.send(b"r")


def one_query(connection):
    connection.send(b"q")
    connection.recv(1)


def queries():
    server = listen(socket.AF_INET, ("127.0.0.1", 0))
    multiprocessing.get_context("fork").Process(target=database, args=(server,), daemon=True).start()
    connection = connect(server)
    one_query(connection)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    for _ in range(3000):
        one_query(connection)
    waited = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before
    print(json.dumps({"port": server.getsockname()[1], "waited": waited}))


def poll_for_reply(connection, how):
    """As psycopg waits for one reply."""
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    while not (poller.poll(100) if how == "poll" else select.select([connection], [], [], 0.1)[0]):
        pass
    connection.recv(1)


def long_queries(how):
    server = listen(socket.AF_INET, ("127.0.0.1", 0))
    connection, other_end = connect(server), server.accept()[0]
    for _ in range(2):
        threading.Timer(0.55, other_end.send, [b"r"]).start()
        poll_for_reply(connection, how)


def hold_long(lock, taken):
    with lock:
        taken.set()
        time.sleep(1.2)


def hold_briefly(lock, taken):
    with lock:
        taken.set()
        time.sleep(0.02)


def want_lock(lock):
    began = time.monotonic()
    with lock:
        return time.monotonic() - began


def holders(kind):
    tools = threading if kind == "threads" else multiprocessing.get_context("fork")
    runner = tools.Thread if kind == "threads" else tools.Process
    lock, me = tools.Lock(), threading.current_thread()
    waited, awake = ({"hold_long": 0, "hold_briefly": 0} for _ in range(2))
    for holder in [hold_long] + [hold_briefly] * 20:
        taken = tools.Event()
        other = runner(target=holder, args=(lock, taken))
        other.start()
        taken.wait()
        before = sum(scheduled(me))
        waited[holder.__name__] += want_lock(lock)
        awake[holder.__name__] += sum(scheduled(me)) - before
        other.join()
    print(json.dumps({"waited": waited, "awake": awake}))


def make_calls():
    while True:
        os.stat("/")


def doze():
    for _ in range(1000):
        time.sleep(0.0005)


def timers():
    """The timer's interrupt wakes one process, and nearly always finds the other in a system call."""
    multiprocessing.get_context("fork").Process(target=make_calls, daemon=True).start()
    doze()


globals()[sys.argv[1]](*sys.argv[2:])
