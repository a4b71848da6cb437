"""The names of built-ins and of generated code in PyPI's builds."""

import os

from support.product import record, run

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
cells = "import time", "def spin():\\n end = time.time() + 0.4\\n while time.time() < end: pass  # in a cell", "spin()"
for cell in cells:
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
