"""Stacks of particular shapes. The argument names one."""

import json
import sys
import time

import bounce
from witness import report

cpu_time = getattr(time, "process_time", None) or time.clock


def repeat_for(seconds, function):
    end = cpu_time() + seconds
    while cpu_time() < end:
        for _ in range(200):
            function()


def wait_for_recorder():
    print("ready")
    sys.stdout.flush()
    sys.stdin.readline()


def alternate():
    def left_leaf():
        return 1

    def right_leaf():
        return 2

    def left_generator():
        yield left_leaf()

    def left():
        return sum(left_generator())

    def right():
        return bounce.call(right_leaf)

    wait_for_recorder()
    repeat_for(1.4, lambda: left() + right())


def descend(depth, native_depth):
    return descend(depth - 1, native_depth) if depth else bounce.spin(report(0.15), False, native_depth)


def deep():
    sys.setrecursionlimit(10000)
    wait_for_recorder()
    # Until the unwind tables are built, a stack is only as deep as its copy. This asks for them.
    bounce.spin(0.1, False, 0)
    wait_for_recorder()
    descend(int(sys.argv[2]), int(sys.argv[3]))
    # The last names are confirmed only if the process outlives the recording.
    wait_for_recorder()


def on_request():
    wait_for_recorder()
    bounce.spin(report(0.3), False, 5)


def assembly():
    bounce.call(lambda: bounce.assembly())


def hidden():
    bounce.spin(0.3)
    bounce.spin_hiding(hidden.__code__)


def green():
    import greenlet

    def inside():
        bounce.call(lambda: bounce.spin(report(0.25)))

    bounce.call(lambda: greenlet.greenlet(inside).switch())


def long_function():
    lines = (
        ["def enormous():"]
        + ["    x = [%d, len('a')]" % i for i in range(20000)]
        + ["    bounce.spin(report(0.2))"]
    )
    scope = dict(globals())
    exec(compile("\n".join(lines), "/" + "deep/" * 1000 + "file.py", "exec"), scope)
    scope["enormous"]()


def foreign_names():
    source = (
        "def caf\xe9():\n \u51fd\u6570()\ndef \u51fd\u6570():\n \U00020000()\n"
        "def \U00020000():\n bounce.spin(report(0.2))\ncaf\xe9()"
    )

    class Path(str):
        pass

    exec(compile(source, Path("/tmp/\xfc/\u76ee\u5f55/\U0001f40d.py"), "exec"), dict(globals()))


def reborn():
    """Each function has its number in its name, file and line, and its parity in its caller."""
    template = "%sdef made_%04d():\n    bounce.spin(0.001)\n"

    def even(function):
        function()

    def odd(function):
        function()

    for number in range(700):
        scope = {"bounce": bounce}
        exec(compile(template % ("\n" * (number % 3), number), "/made/%04d.py" % number, "exec"), scope)
        (even, odd)[number % 2](scope.pop("made_%04d" % number))


def hot_loop():
    def crunch():
        total = 0
        for i in range(6000000):
            total = (total + i) & 0xFFFF

    bounce.call(crunch)


def shares():
    def burn(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            sum(range(200))

    def half():
        burn(0.005)

    def third():
        burn(0.003)

    def fifth():
        burn(0.002)

    spent = {"half": 0, "third": 0, "fifth": 0}
    for function in [half, third, fifth] * 150:
        began = time.thread_time()
        function()
        spent[function.__name__] += time.thread_time() - began
    print(json.dumps(spent))


globals()[sys.argv[1]]()
