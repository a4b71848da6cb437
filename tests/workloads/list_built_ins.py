"""Asks the interpreter where its built-ins are. Prints its file, and their names by their addresses there."""

import ctypes
import json
import struct
import sys

HEADER = object.__basicsize__
FOUND = {}


def word(address):
    return ctypes.c_size_t.from_address(address).value


def note(owner, value):
    kind = type(value).__name__
    if kind in ("staticmethod", "classmethod"):
        return note(owner, value.__func__)
    if kind == "builtin_function_or_method" and value.__name__ != "__new__":
        addresses = [word(word(id(value) + HEADER) + 8)]
    elif kind in ("method_descriptor", "classmethod_descriptor"):
        addresses = [word(word(id(value) + HEADER + 24) + 8)]
    elif kind == "getset_descriptor":
        addresses = [word(word(id(value) + HEADER + 24) + offset) for offset in (8, 16)]
    elif kind == "wrapper_descriptor":
        addresses = [word(id(value) + HEADER + 32)]
    else:
        return None
    for address in addresses:
        FOUND.setdefault(address, set()).add(owner + "." + value.__name__)
    return None


def visit(kind):
    for value in vars(kind).values():
        note(kind.__name__, value)
    for subclass in type.__subclasses__(kind):
        visit(subclass)


for name in sys.builtin_module_names:
    for member in vars(__import__(name)).values():
        if getattr(member, "__module__", None) == name:
            note(name, member)
visit(object)

INSIDE = ctypes.cast(ctypes.pythonapi.PyObject_Repr, ctypes.c_void_p).value
with open("/proc/self/maps") as maps:
    REGIONS = [(*(int(end, 16) for end in line.split()[0].split("-")), line.split()[-1]) for line in maps]
PATH = next(path for start, end, path in REGIONS if start <= INSIDE < end)
START = min(start for start, _, path in REGIONS if path == PATH)
BIAS = START if struct.unpack("16xH", ctypes.string_at(START, 18))[0] == 3 else 0  # ET_DYN
print(json.dumps([PATH, [(address - BIAS, sorted(names)) for address, names in FOUND.items()]]))
