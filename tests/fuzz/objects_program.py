"""Plants objects for objects_fuzz.c, prints what each reading must find, and stops itself. Runs from 2.7."""

# ruff: noqa: UP004, UP031, UP036
import linecache
import os
import signal
import sys
import threading
import types

try:
    import greenlet
except ImportError:
    greenlet = None

kept = []


def expect(reading, *texts):
    for text in texts:
        sys.stdout.write("%s %s\n" % (reading, text))


def plant_threads():
    def park(started):
        started.release()
        forever.acquire()

    forever, started = threading.Lock(), threading.Lock()
    forever.acquire()
    started.acquire()
    for name in ("plain", "with a dict", "third"):
        thread = threading.Thread(target=park, args=(started,), name=name)
        if "dict" in name:
            thread.__dict__ = dict(vars(thread))
        thread.daemon = True
        thread.start()
        started.acquire()
        expect("threads", name)


def plant_greenlets():
    def parked():
        greenlet.getcurrent().parent.switch()

    def spawned():
        parked()

    for _ in range(3):
        kept.append(greenlet.greenlet(spawned))
        kept[-1].switch()
    expect("greenlets", "spawned;", "parked;")


def plant_linecache():
    class Holder(object):
        pass

    linecache.cache["<cell>"] = (9, None, ["first = 1\n", "second = 2\n"], "<cell>")
    linecache.cache["<copied>"] = (9, 1.5, ["stale\n"], "<copied>")
    linecache._interactive_cache = {("<typed>", "<module>", 1): (6, None, ["typed\n"], "<typed>")}
    module = sys.modules["IPython.core.interactiveshell"] = types.ModuleType("interactiveshell")
    module.InteractiveShell = Holder
    Holder._instance = Holder()
    Holder._instance.compile = Holder()
    Holder._instance.compile._filename_map = {"<cell>": 4}
    expect("linecache", "first = 1", "second = 2", "<typed> 0 typed", "<copied> 0 none")
    if sys.version_info[0] > 2:
        expect("linecache", "<cell> 4 ")


def plant_extension():
    kept.append(__import__("planted"))
    names = "function sub.inner got overloaded Thing.method Thing.fixed Thing.member Thing.__getitem__"
    expect("builtins", *("planted." + name for name in names.split()))


def identities():
    if sys.version_info < (3, 7):
        return None
    import collections
    import datetime
    import http
    import pathlib
    import uuid

    expect("values", "<HTTPStatus.OK: 200>", "Row(x=1)", "'2020-01-02 03:00:00+00:00'", "PosixPath('/a/b')")
    when = datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.timezone.utc)
    return http.HTTPStatus.OK, collections.namedtuple("Row", "x")(1), when, pathlib.Path("/a/b"), uuid.uuid4()


def plant_context():
    import contextvars

    class Span(object):
        def __init__(self):
            self.trace_id, self.span_id, self.owner = 2**100 + 7, 9, {"tenant": "acme"}

    # OpenTelemetry's span has no ids, so ddtrace's is read too. The other variables make the tree deep.
    unsampled = Span()
    unsampled._context = (0, 0)
    values = {"order": Span(), "datadog_contextvar": Span(), "current_context": {"current-span-1": unsampled}}
    for name in list(values) + list(map(str, range(40))):
        contextvars.ContextVar(name).set(values.get(name))
    expect("request", "tenant=acme", "key=1", "%032x" % unsampled.trace_id)


def hold_values(argument, shared, *rest, **named):
    numbers = (None, True, -7, 2**70, 2**200, 0.1, 3.0, float("inf"))
    texts = ["it's\n", b"\xff\0", b"\xc3\xa9".decode("utf8"), b"\xe2\x82\xac\0".decode("utf8")]
    wide, long_text = b"\xf0\x9f\x90\x8d".decode("utf8"), "x" * 400
    nested, many = {"key": [(1,), {2: 3}]}, list(range(20))
    sets, instance = [{5}, frozenset(), set(range(9))], Derived()
    expect("values", "argument=42", "shared='cell'", "rest=(1,)", "named={'key': 2}", "(400 long)")
    expect("values", "numbers=(None, True, -7, 1180591620717411303424, <int>, 0.1, 3.0, inf)")
    expect(
        "values", "nested={'key': [(... 1 item), {... 1 item}]}", "instance=<Derived>", "[{5}, frozenset()"
    )
    library = identities()
    sys.stdout.flush()
    os.kill(os.getpid(), signal.SIGSTOP)
    return library, lambda: shared, numbers, texts, wide, long_text, nested, many, sets, instance


# Its file's name, and from 3.11 its line table, are too long for the walker to send whole.
LONG_CODE = "def long_code(call):\n" + "    call = call\n" * 800 + "    call(42, 'cell', 1, key=2)\n"


class Base(object):
    @classmethod
    def of_class(cls):
        cls().plain()

    def plain(self):
        first, second = self, self
        first.captured(second)

    def captured(self, other):
        def closure():
            return lambda: self

        other.rebound(closure)

    def rebound(self, _):
        self = Base()
        scope = {}
        exec(compile(LONG_CODE, "f" * 5000, "exec"), scope)
        scope["long_code"](hold_values)
        return self


class Derived(Base):
    pass


def plant_heap():
    import collections

    def fail(argument):
        raise ValueError(argument)

    node = Derived()
    node.rows = [{"id": 2**70, 1.5: "x" * number} for number in range(200)]
    node.others = (set(range(300, 320)), collections.deque("abc"), bytearray(9), (x for x in kept))
    try:
        fail(node)
    except ValueError as error:
        globals()["held"] = {"node": node, "error": error, "again": list(node.rows), "fail": fail}
    if sys.version_info >= (3, 8):
        expect("heap", "held.node.rows", "held.error.argument")


def main():
    plant_heap()
    plant_threads()
    plant_linecache()
    if greenlet:
        plant_greenlets()
    if sys.version_info[0] > 2:
        plant_extension()
        expect("classes", "Derived.of_class;Derived.plain;Derived.captured;")
    expect("classes", "rebound;long_code;hold_values;")
    if sys.version_info >= (3, 7):
        plant_context()
        __import__("objects_tasks").run(Derived.of_class, expect, greenlet)
    Derived.of_class()


main()
