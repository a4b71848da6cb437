"""The names of built-ins and of generated code in PyPI's builds."""

import os
import platform

import pytest
from support.product import folded, functions, is_whole, names, record, run

BUILT_INS = """
import time, numpy, orjson, pydantic_core, scipy.spatial.distance
rows = [{"id": number, "name": str(number)} for number in range(1000)]
array = numpy.random.rand(200, 200)
validator = pydantic_core.SchemaValidator({"type": "list", "items_schema": {"type": "dict"}})
def repeat(job):
    end = time.time() + 0.2
    while time.time() < end:
        job()
repeat(lambda: array.argsort())
repeat(lambda: orjson.dumps(rows))
repeat(lambda: validator.validate_python(rows))
repeat(lambda: scipy.spatial.distance.pdist(array))
"""


def test_c_rust_and_cxx_extensions_have_python_names(wheels_python, tmp_path):
    record(tmp_path / "x.data", wheels_python, "-c", BUILT_INS, hz=999)
    report = run("report", tmp_path / "x.data", "--focus", "repeat", "--sort", "total", "-n", 0).stdout
    for name in (
        "numpy.ndarray.argsort",
        "orjson.dumps",
        "SchemaValidator.validate_python",
        "_distance_pybind.pdist_euclidean",
    ):
        assert name in report


NOTEBOOK = """
import jupyter_client.manager
manager, client = jupyter_client.manager.start_new_kernel()
spin = "def spin():\\n end = time.time() + 0.4\\n while time.time() < end: pass  # in a cell"
for cell in ("import time", spin, "spin()"):
    client.execute_interactive(cell)
manager.shutdown_kernel(now=True)
"""


def test_a_kernels_cells_are_annotated_after_it_has_gone(wheels_python, tmp_path):
    environment = {
        **os.environ,
        "HOME": str(tmp_path),
        "PATH": f"{wheels_python.parent}:{os.environ['PATH']}",
    }
    record(tmp_path / "x.data", wheels_python, "-c", NOTEBOOK, hz=199, flags=["--source"], env=environment)
    report = run("report", tmp_path / "x.data", "--annotate", "spin").stdout
    assert "spin (Cell In[2])" in report
    assert "# in a cell" in report
    assert "spin()" in run("report", tmp_path / "x.data", "--annotate", "Cell In[3]").stdout


KERNELS = """
import time, numba, numpy
@numba.njit
def smooth(values):
    total = 0.0
    for value in values:
        total = total * 0.3 + value * value
    return total
@numba.njit
def waves(values):
    return sum([numpy.sin(value) for value in values])
values = numpy.random.rand(300000)
def first(): repeat(smooth)
def second(): repeat(waves)
def repeat(kernel):
    end = time.process_time() + 0.4
    while time.process_time() < end:
        kernel(values)
smooth(values), waves(values), first(), second()
"""


def test_numbas_kernels_have_names_and_whole_stacks(wheels_python, tmp_path):
    record(tmp_path / "x.data", wheels_python, "-c", KERNELS, hz=999)
    profile = folded(tmp_path / "x.data", "--frames", "all")
    for caller, kernel, other in (("first", "smooth", "waves"), ("second", "waves", "smooth")):
        calls = profile.where(lambda stack, caller=caller: caller in functions(stack))
        calls.expect_share(
            lambda stack, name=kernel: f"__main__.{name}" in names(stack) and is_whole(stack), 0.95
        )
        calls.expect_always(lambda stack, name=other: f"__main__.{name}" not in names(stack))
    assert "__main__.smooth" in run("report", tmp_path / "x.data").stdout.partition("Packages")[0]


MODELS = """
import time, warnings
from sklearn import cluster, datasets, decomposition, linear_model, neural_network
warnings.simplefilter("ignore")
rows, labels = datasets.make_classification(3000, 100, random_state=0)
def train(model):
    end = time.process_time() + 0.4
    while time.process_time() < end:
        model.fit(rows, labels)
for model in linear_model.Ridge(), linear_model.Lasso(0.01), cluster.KMeans():
    train(model)
train(decomposition.PCA(svd_solver="full"))
train(neural_network.MLPClassifier(max_iter=5))
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64's prologues are followed")
def test_stacks_through_openblas_assembly_are_whole(wheels_python, tmp_path):
    # The kernels for later processors are mostly C.
    environment = {
        **os.environ,
        "OPENBLAS_CORETYPE": "Haswell",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    record(tmp_path / "x.data", wheels_python, "-c", MODELS, hz=499, env=environment)
    training = folded(tmp_path / "x.data", "--frames", "all").through("train")
    training.expect_share(is_whole, 0.99)
    kernels = training.through("dgemm_kernel_HASWELL")
    kernels.expect_exact(
        lambda stack: names(stack)[names(stack).index("dgemm_kernel_HASWELL") - 1].startswith(
            ("d", "inner_thread")
        ),
        marked=0.01,
        at_least=30,
    )
