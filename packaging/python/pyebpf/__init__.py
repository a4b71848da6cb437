"""Profile a block of this process with pyebpf.

    with pyebpf.record("out.html", mode="wall"):
        work()

In IPython and Jupyter, `%load_ext pyebpf` gives the cell magic `%%pyebpf`.
"""

from typing import Any

from pyebpf._process import Error, find_binary
from pyebpf._recording import Recording, record

__all__ = ["Error", "Recording", "find_binary", "load_ipython_extension", "record"]


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext pyebpf` calls."""
    from pyebpf._magic import register

    register(shell)
