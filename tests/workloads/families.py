"""Processes that come and go in awkward ways. The argument names one."""

import ctypes
import multiprocessing
import os
import shutil
import sys
import threading
import time
import urllib.request


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def forked_job(_):
    burn(0.1)


def spawned_job(_):
    burn(0.1)


def pools():
    for method, job in (("fork", forked_job), ("spawn", spawned_job)):
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.map(job, range(2), 1)


def application(_environment, respond):
    burn(0.01)
    respond("200 OK", [])
    return [b"ok"]


def client():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(30):
        opener.open("http://127.0.0.1:%s/" % sys.argv[2], timeout=60).read()


def survivor():
    def outlives_leader():
        time.sleep(0.1)
        import _decimal

        end = time.thread_time() + 0.3
        while time.thread_time() < end:
            _decimal.Decimal(3) ** 9999 / 7
        os._exit(0)

    threading.Thread(target=outlives_leader, name="survivor").start()
    ctypes.CDLL(None).pthread_exit(None)


def reexec():
    burn(0.15)
    os.execv(sys.argv[2], sys.argv[2:])


def plugins():
    """Libraries are loaded at one another's addresses, and deleted before they run."""
    import _ctypes

    for round_number in range(12):
        name = ("plugin_a", "plugin_b")[round_number % 2]
        copy = shutil.copy(os.path.join(sys.argv[2], name + ".so"), "%s/%d.so" % (sys.argv[2], round_number))
        library = ctypes.CDLL(copy)
        os.unlink(copy)
        (uses_a, uses_b)[round_number % 2](getattr(library, name))
        _ctypes.dlclose(library._handle)


def uses_a(function):
    function(150000000)


def uses_b(function):
    function(150000000)


def many_libraries():
    copies = [shutil.copy(sys.argv[2] + "/plugin_a.so", "%s/%d.so" % (sys.argv[2], i)) for i in range(2000)]
    libraries = [ctypes.CDLL(copy) for copy in copies]
    for library in libraries[::200] * 2:
        uses_a(library.plugin_a)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
