"""The program that is single-stepped. Each argument names a scenario, which runs once cold and once warm.

A scenario's docstring lists the calls that it makes, in order, with each callee's own calls in brackets.
"*f" is called through C. "~f" is a generator that only passes a throw() on, and does not run. A comment
names what each line calls. Callees differ from call to call, so that a stale link leads to a wrong stack.
"""

import os
import signal
import sys


def first(value):
    return value


def second(value):
    return first(value)  # calls first


def fails():
    raise KeyError


def call():
    """second(first) first fails"""
    second(1)  # calls second
    first(2)  # calls first
    try:  # noqa: SIM105
        fails()  # calls fails
    except KeyError:
        pass


def numbers():
    yield 1
    yield 2


def relay():
    for number in numbers():  # calls numbers  # noqa: UP028
        yield number


def advance(generator):
    return next(generator)  # calls numbers


def resume():
    """numbers advance(*numbers) numbers numbers relay relay(numbers numbers) relay(numbers) relay(numbers)"""
    generator = numbers()  # calls numbers
    advance(generator)  # calls advance
    for _ in generator:  # calls numbers
        pass
    for _ in relay():  # calls relay
        pass


def inner():
    while True:
        try:  # noqa: SIM105
            yield
        except KeyError:
            pass


def middle():
    yield from inner()  # calls inner


def outer():
    yield from middle()  # calls middle


def delegate(generator):
    """*outer(middle(inner))"""
    next(generator)  # calls outer


def throw(generator):
    """~outer(~middle(*inner))"""
    generator.throw(KeyError)  # calls outer


class Box:
    def __init__(self):
        self.value = 1

    def __neg__(self):
        return next(map(first, (1,)))  # calls first


def through_c():
    """*second(first) __init__ *__neg__(*first)"""
    next(map(second, (1,)))  # calls second
    box = Box()  # calls __init__
    _ = -box  # calls __neg__


def calling():
    yield
    yield first(value=1)  # calls first


def by_keyword():
    return first(value=1)  # calls first


# Each frame takes the place of one that had another caller. Calls by keyword are specialized last, if ever.
def reuse():
    """by_keyword(first) *first first calling calling first calling(first) first calling"""
    by_keyword()  # calls by_keyword
    next(map(first, (1,)))  # calls first
    first(value=1)  # calls first
    for _ in calling():  # calls calling
        first(value=1)  # calls first


def stretch(scenario, arguments, begin, end):
    pid = os.getpid()
    os.kill(pid, begin)
    scenario(*arguments)  # calls call resume delegate throw through_c reuse
    os.kill(pid, end)


def main():
    generator = outer()
    next(generator)
    for name in sys.argv[1:]:
        scenario = globals()[name]
        arguments = (generator,) * scenario.__code__.co_argcount
        # Signal 0 is no signal. CPython specializes the bytecode in between.
        marks = [(signal.SIGUSR1, signal.SIGUSR2)]
        for begin, end in marks + [(0, 0)] * 100 + marks:
            stretch(scenario, arguments, begin, end)  # calls stretch


main()  # calls main
