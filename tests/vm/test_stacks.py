"""Stacks are right on every kernel and architecture."""

import json

import pytest
from support.product import TABLE_NOT_READY, Profile, names, only, python_frames
from vm.job import CONTAINER_ID, INTERPRETERS

PLAIN = ["repeat", "py_outer", "c_outer", "py_inner", "c_inner", "c_leaf"]
SIGNALLED = ["repeat", "py_outer", "c_outer", "py_raiser", "c_raiser", "c_handler", "c_leaf"]
EVERY_INTERPRETER = pytest.mark.parametrize(
    "guest, interpreter", [(guest, name) for guest, names in INTERPRETERS.items() for name in names]
)


def reaches_the_entry(stack):
    return "_start" in names(stack) or "__libc_start_main" in names(stack)


def expect_chain(profile: Profile, chain: list[str]):
    # Until a table is loaded, the walk has only a copy of the stack's top, which c_inner's frame outgrows.
    profile = profile.where(lambda stack: TABLE_NOT_READY not in stack)
    # Chosen by the two innermost frames, which need no more than one step of the walk.
    chosen = profile.through("c_leaf").through(chain[-2])
    chosen.expect_exact(
        lambda stack: only(stack, PLAIN + SIGNALLED) == chain and reaches_the_entry(stack), at_least=10
    )
    profile.through("c_leaf").expect_exact(lambda stack: only(stack, ["c_inner", "c_handler"]), at_least=10)


@pytest.mark.statistical
@EVERY_INTERPRETER
def test_python_and_c_interleave(job, interpreter):
    expect_chain(job.profile("chains", "--thread", interpreter), PLAIN)


@pytest.mark.statistical
@EVERY_INTERPRETER
def test_the_walk_crosses_a_signal_handler(job, interpreter):
    expect_chain(job.profile("chains", "--thread", interpreter), SIGNALLED)


@pytest.mark.statistical
@EVERY_INTERPRETER
def test_lines_are_the_interpreters_own(job, interpreter):
    seen = [line.split()[1:] for line in job.read(f"{interpreter}.lines").splitlines()]
    job.profile("chains", "--thread", interpreter).through("c_leaf").expect_exact(
        lambda stack: [f"{name}:{line}" for name, _, line in python_frames(stack)] in seen,
        at_least=20,
        despite=(TABLE_NOT_READY,),
    )


@pytest.mark.statistical
@pytest.mark.parametrize("guest", [name for name in INTERPRETERS if name.startswith("arm64")])
def test_the_embedded_interpreter_is_a_shared_library(job):
    leaves = job.profile("chains", "--thread", "libpython-3.13").through("c_leaf")
    leaves.where(lambda stack: TABLE_NOT_READY not in stack).expect_exact(
        lambda stack: "Py_BytesMain (libpython3.13.so.1.0)" in stack, at_least=20
    )


@pytest.mark.statistical
def test_numpy_is_charged_to_its_python_caller(job):
    products = job.profile("chains").where(lambda stack: any("gemm" in frame for frame in stack))
    products.expect_exact(
        lambda stack: "multiply" in names(stack) and reaches_the_entry(stack), marked=0.05, at_least=20
    )


@pytest.mark.statistical
def test_wall_mode_interleaves(job):
    profile = job.profile("wall")
    expect_chain(profile, PLAIN)
    expect_chain(profile, SIGNALLED)


@pytest.mark.statistical
def test_the_whole_host_includes_a_container(job):
    expect_chain(job.profile("host", "--container", CONTAINER_ID[:12]), PLAIN)


@pytest.mark.statistical
def test_a_cgroup_of_v1_selects_what_is_below_it(job):
    expect_chain(job.profile("cgroup-v1"), PLAIN)


@pytest.mark.statistical
def test_a_cpu_is_sampled_again_after_being_offline(job):
    expect_chain(job.profile("hotplug", "--thread", "replugged"), SIGNALLED)


def test_dump_shows_a_sleeping_thread(job):
    (process,) = json.loads(job.success("dump").out)["processes"]
    (thread,) = process["threads"]
    frames = thread["frames"]
    assert thread["state"] == "sleeping"
    assert [(f["name"], f["line"]) for f in frames if f["kind"] == "python"] == [("nap", 8), ("<module>", 11)]
    assert {f["kind"] for f in frames if "nanosleep" in f["name"]} == {"kernel", "native"}
