"""PyPI's builds of the libraries that people run."""

from support.product import folded, functions, record


def test_numpy_is_below_the_python_that_calls_it(wheels_python, tmp_path):
    code = "import numpy\ndef work():\n for _ in range(30): numpy.sort(numpy.random.rand(500000))\nwork()"
    record(tmp_path / "x.data", wheels_python, "-c", code, hz=999)
    assert folded(tmp_path / "x.data").where(lambda stack: "work" in functions(stack)).total > 30
