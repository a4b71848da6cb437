"""Three subclasses share their methods. Prints the CPU time of each. Usage: subclasses.py SECONDS"""

import json
import sys
import time


def burn(count):
    total = 0
    for number in range(count):
        total += number


class Base(object):  # noqa: UP004
    def plain(self):
        burn(self.work)

    def in_cell(self, other=None):
        burn((lambda: other or self.work)())

    def generator(self):
        burn(self.work)
        yield

    @classmethod
    def made(cls):
        burn(cls.work)

    @staticmethod
    def static(other):
        burn(other.work)

    def reassigned(self):
        self = DECOY  # noqa: PLW0642
        burn(self.work)

    def swapped(self):
        other, self = self, DECOY  # noqa: PLW0642
        burn(other.work)

    def reassigned_in_cell(self):
        self = DECOY  # noqa: PLW0642
        burn((lambda: self.work)())

    def reassigned_by_closure(self):
        def outer():
            def inner():
                nonlocal self
                self = DECOY

            inner()

        outer()
        burn(self.work)

    def deleted(self):
        work = self.work
        del self
        burn(work)


class Small(Base):
    work = 2000


class Medium(Base):
    work = 4000


class Large(Base):
    work = 8000


class Decoy(Base):
    work = 2000


DECOY = Decoy()
SPENT = dict.fromkeys(("Small", "Medium", "Large"), 0.0)
while sum(SPENT.values()) < float(sys.argv[1]) / 2:
    for each in (Small(), Medium(), Large()):
        began = time.process_time()
        each.plain()
        each.in_cell()
        list(each.generator())
        each.made()
        SPENT[type(each).__name__] += time.process_time() - began
        each.static(each)
        each.reassigned()
        each.swapped()
        each.reassigned_in_cell()
        each.reassigned_by_closure()
        each.deleted()
print(json.dumps(SPENT))
