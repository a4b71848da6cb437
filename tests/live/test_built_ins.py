"""Built-ins get the names that Python has for them, from their own method tables."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from support import interpreters
from support.product import ROOT, WORKLOADS, folded, functions, names, record, run

# What each line of built_ins.py calls, in order.
CALLED = [
    *("re.Pattern.findall", "_json.Encoder.__call__", "_json.Scanner.__call__", "_pickle.dumps"),
    *(
        "_pickle.loads",
        "zlib.compress",
        "sorted",
        "str.split",
        "str.count",
        "str.join",
        "list.__contains__",
    ),
]
# Slots that Python offers under several names.
SLOTS = {
    "richcmp": "eq ne lt le gt ge",
    "setattr": "delattr",
    "setitem": "delitem",
    "set": "delete",
}


@pytest.fixture(scope="module")
def lister(tmp_path_factory) -> Path:
    directory = tmp_path_factory.mktemp("lister")
    objects = [
        path for folder in ("base", "binary", "naming") for path in ROOT.glob(f"build/user/{folder}/*.o")
    ]
    subprocess.run(["ar", "rcs", directory / "parts.a", *objects], check=True)
    sources = ["tests/live/list_builtins.c", directory / "parts.a", "-lelf", "-lxxhash"]
    subprocess.run(
        ["gcc", "-D_GNU_SOURCE", "-Iuser", "-I.", "-o", directory / "list", *sources], cwd=ROOT, check=True
    )
    return directory / "list"


def spellings(name: str) -> set[str]:
    """As list_built_ins.py would print it."""
    *owners, own = name.split(".")
    others = SLOTS.get(own.strip("_"), "").split()
    return {
        f"{owners[-1].lstrip('_') if owners else 'builtins'}.{each}"
        for each in (own, *(f"__{other}__" for other in others))
    }


@pytest.mark.parametrize(
    "build", ["pyenv-3.6", "pyenv-3.8", "pyenv-3.10", "pyenv-3.12", "pyenv-3.13", "conda-3.14t", "conda-3.15"]
)
def test_every_name_agrees_with_the_interpreter_and_the_symbols(build, lister):
    python = interpreters.require(build)
    path, live = json.loads(
        subprocess.check_output([python.executable, "-BEs", WORKLOADS / "list_built_ins.py"])
    )
    live = {address: {each.lstrip("_") for each in known} for address, known in live}
    listed = (line.split() for line in subprocess.check_output([lister, path], text=True).splitlines())
    recovered = {int(address): name for address, name in listed}
    table = subprocess.check_output(["nm", path], text=True)
    symbols = re.findall(r"^(\w+) [tT] ", table, re.MULTILINE)
    assert set(recovered) <= {int(address, 16) for address in symbols}

    compared = {address: name for address, name in recovered.items() if address in live}
    wrong = {
        name: live[address]
        for address, name in compared.items()
        if not spellings(name) & live[address]
        and not ("." not in name and all(each.endswith("." + name) for each in live[address]))
    }
    assert not wrong
    assert len(compared) > 1000
    shared = re.findall(
        r"^(\w+) T (?:PyObject_SelfIter|PyType_GenericNew|PyObject_GenericGetAttr)$", table, re.MULTILINE
    )
    assert len(shared) == 3
    assert not {int(address, 16) for address in shared} & set(recovered)


@pytest.mark.statistical
def test_a_stripped_python_names_them_in_every_format(capture):
    record(capture, interpreters.require("debian").executable, WORKLOADS / "built_ins.py", 2, hz=1999)
    jobs = folded(capture).where(lambda stack: "<lambda>" in functions(stack))
    jobs.expect_share(lambda stack: set(CALLED) & set(names(stack)), 0.85)
    first = WORKLOADS.joinpath("built_ins.py").read_text().splitlines().index("JOBS = [") + 2
    for line, name in enumerate(CALLED, first):
        # json's own Python code calls str.join too.
        jobs.through(name).where(
            lambda stack, name=name: "json" in name or functions(stack)[-1] == "<lambda>"
        ).expect_always(
            lambda stack, line=line: any(frame.endswith(f"built_ins.py:{line})") for frame in stack),
            at_least=5,
        )
    for kind in ("perf-script", "speedscope", "firefox"):
        assert "re.Pattern.findall" in run("export", capture, "-f", kind).stdout

    report = run("report", capture, "-n", 0, "--table", "all").stdout
    assert "re.Pattern.findall" in report
    assert "@0x" not in report
    assert "@0x" in run("report", capture, "-n", 0, "--frames", "all").stdout


def test_an_operator_is_not_shown_as_a_call_of_the_function_that_does_the_same(capture):
    program = "def count():\n for i in range(6_000_000): i += 2; x = 1.5 * i; x += i\ncount()"
    record(capture, interpreters.require("debian").executable, "-c", program)
    folded(capture).through("count").expect_always(lambda stack: "_operator" not in ";".join(stack))


def test_a_symbol_stays_for_programs_and_people_see_the_python_name(capture):
    record(capture, interpreters.require("pyenv-3.12").executable, WORKLOADS / "built_ins.py", 0.6, hz=1999)
    assert folded(capture).through("builtin_sorted").total > 5
    assert not folded(capture).through("sorted").total
    for focus in ("sorted", "builtin_sorted"):
        report = run("report", capture, "--focus", focus, "--table", "all").stdout
        assert re.search(r"<lambda>.* sorted$", report, re.MULTILINE), report


# The name of each function of slotted.c, and a call of it.
SLOTTED = {
    "slotted.function": "slotted.function()",
    "slotted.FromSlots.method": "slotted.FromSlots().method()",
    "slotted.FromSpec.__len__": "len(slotted.FromSpec())",
    # A running process has this one under __delitem__ too, so only the file can name it.
    "slotted.FromSlots.__setitem__": "slotted.FromSlots()[0] = 0",
}


@pytest.mark.parametrize(("variant", "named"), [("IN_FILE", 4), ("AT_IMPORT", 3), ("ONLY_FUNCTIONS", 1)])
@pytest.mark.full
def test_an_extension_made_of_slots_has_python_names(variant, named, capture, tmp_path):
    python = interpreters.require("conda-3.15")
    flags = ["-O2", "-s", "-shared", "-fPIC", f"-D{variant}", *(f"-I{path}" for path in python.include_dirs)]
    subprocess.run([python.cc, *flags, WORKLOADS / "slotted.c", "-o", tmp_path / "slotted.so"], check=True)
    calls = dict(list(SLOTTED.items())[:named])
    # Names that are read from the process need it to be alive, so it goes round again.
    script = "import slotted\nfor _ in range(3):\n" + "".join(f" {call}\n" for call in calls.values())
    record(capture, python.executable, "-c", script, hz=499, cwd=tmp_path)
    profile = folded(capture)
    for line, name in enumerate(calls, 3):
        profile.through(name).expect_always(
            lambda stack, line=line: f"<module> (<string>:{line})" in stack, at_least=10
        )
