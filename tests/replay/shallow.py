"""A throw() from the outermost frame: with the callers unlinked, activations and frames still pair up."""

import os
import signal


def inner():
    try:  # noqa: SIM105
        yield
    except KeyError:
        pass
    yield


def outer():
    yield from inner()


generator = outer()
next(generator)
os.kill(os.getpid(), signal.SIGUSR1)
generator.throw(KeyError)
os.kill(os.getpid(), signal.SIGUSR2)
