"""How views for people show built-ins, compiled Python and code without names."""

import dataclasses
import re

from support import capture as c
from support.product import folded, run

DEBIAN = c.Object("/usr/bin/python3.11", "dd" * 20, c.Role.INTERPRETER)
TORCH = c.Object("/opt/lib/python3.11/site-packages/torch/lib/libtorch_cpu.so", "ee" * 20)


def built_in(symbol, name, where=DEBIAN):
    return dataclasses.replace(c.native(symbol, where, flags=c.BUILTIN), alias=name)


def nameless(address, where=DEBIAN):
    return c.native(f"{where.path.rpartition('/')[2]}@{address:#x}", where, address, c.UNNAMED)


def native_rows(report):
    table = report.partition("Native and kernel functions\n")[2]
    return {
        row[1]: float(row[0])
        for row in re.findall(r"^ *([\d.]+)% +[\d.]+ m?s +[\d.]+% +(\S+)", table, re.MULTILINE)
    }


def test_helpers_fold_into_their_call_and_the_rest_into_their_object(tmp_path):
    capture = c.Capture()
    findall = [c.py("search"), built_in("re.Pattern.findall", "re.Pattern.findall")]
    capture.add([*findall, nameless(0x10), nameless(0x20)], 30)
    capture.add(
        [*findall, c.native("PyObject_Vectorcall", DEBIAN), nameless(0x30), nameless(0x40, c.LIBC)], 20
    )
    capture.add([c.py("search"), nameless(0x50)], 25)
    capture.add([c.py("search"), nameless(0x60), nameless(0x70)], 15)
    capture.add([*findall, c.py("callback"), nameless(0x80)], 10)
    path = capture.write(tmp_path / "x.data")
    report = run("report", path, "--table", "all").stdout
    assert native_rows(report) == {"re.Pattern.findall": 50, "[python3.11]": 50}
    assert "50% is in nameless functions of python3.11; python3.11-dbg would name them" in report
    assert folded(path).through("python3.11@0x20").total == 30


def test_a_diff_matches_a_built_in_whatever_each_side_knows_of_it(tmp_path):
    sides = [
        c.native("builtin_sorted", DEBIAN),
        built_in("builtin_sorted", "sorted"),
        built_in("sorted", "sorted"),
    ]
    paths = [
        c.Capture().add([c.py("rank"), frame], 500).write(tmp_path / f"{i}.data")
        for i, frame in enumerate(sides)
    ]
    for other in (paths[0], paths[2]):
        text = run("diff", other, paths[1], "--json").stdout
        assert '"sorted"' in text
        assert "builtin_sorted" not in text


def test_compiled_python_counts_as_python(tmp_path):
    where = c.Object("/opt/lib/python3.11/site-packages/mypy/checker.so", "ff" * 20)
    stack = [
        c.py("main"),
        c.native("checker.check_call", where, flags=c.COMPILED),
        c.native("PyDict_GetItem", DEBIAN),
    ]
    path = c.Capture().add(stack, 200).write(tmp_path / "x.data")
    python_table = (
        run("report", path, "--table", "all")
        .stdout.partition("Python functions")[2]
        .partition("Native and")[0]
    )
    assert re.search(r"^ *100.0% .* checker.check_call", python_table, re.MULTILINE)
    assert "main" not in python_table


def test_generated_code_without_names_says_which_setting_gives_them(tmp_path):
    stack = [
        c.py("forward"),
        c.native("dnnl::impl::execute", TORCH),
        c.native("[jit]", c.Object("[anon]"), 0, c.UNNAMED),
    ]
    path = c.Capture().add(stack, 200).write(tmp_path / "x.data")
    assert "ONEDNN_JIT_PROFILE" in run("report", path, "--table", "native").stdout
