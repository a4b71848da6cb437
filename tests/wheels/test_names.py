"""The names of built-ins and of generated code in PyPI's builds."""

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
