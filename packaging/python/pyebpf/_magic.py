"""The cell magic for IPython and Jupyter."""

from __future__ import annotations

import argparse
import ast
import contextlib
import html
import shlex
import subprocess
import tempfile
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any, NoReturn

from IPython.core.error import UsageError  # type: ignore[import-not-found, unused-ignore]

from pyebpf._process import Error, find_binary
from pyebpf._recording import record

_HELP = """\
Profile this cell, and show the flame graph.

%%pyebpf [-o FILE] [OPTION...] takes the options of `pyebpf record`, such as `--mode wall`.
With -o, the profile is kept. The cell may use `await`.
"""
_HELP_OPTIONS = {"-h", "-?", "--help", "--usage"}
# How IPython's translation of a %%pyebpf cell starts.
_CALL = "get_ipython().run_cell_magic('pyebpf', "


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _show(shell: Any, path: Path, summary: str) -> None:
    bundle = {"text/plain": summary}
    if path.suffix == ".html":
        # In a frame of its own, the page and the notebook can touch nothing of each other's.
        bundle["text/html"] = (
            '<iframe title="pyebpf profile" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 700px; border: 0" '
            f'srcdoc="{html.escape(path.read_text(encoding="utf-8"))}"></iframe>'
        )
    shell.display_pub.publish(bundle)


@contextlib.contextmanager
def _profiled(shell: Any, line: str) -> Iterator[None]:
    parser = _Parser(prog="%%pyebpf", add_help=False, allow_abbrev=False)
    parser.add_argument("-o", "--output")
    known, options = parser.parse_known_args(shlex.split(line))
    with tempfile.TemporaryDirectory(prefix="pyebpf-") as directory:
        recording = record(known.output or Path(directory, "cell.html"), options=options)
        try:
            with recording:
                yield
        except Error as error:
            raise UsageError(str(error)) from None
        summary = recording.summary if known.output else recording.summary.rpartition("\n  wrote ")[0]
        _show(shell, recording.path, summary)


def _check(result: Any) -> None:
    if not result.success:
        # The traceback has been shown, but "Run all" must stop here as at any other error.
        raise UsageError("the cell failed, and the profile ends there")


def _asks_for_help(line: str) -> bool:
    return not _HELP_OPTIONS.isdisjoint(line.split())


def _awaits(shell: Any, cell: str) -> bool:
    try:
        return bool(shell.should_run_async(cell, transformed_cell=shell.transform_cell(cell)))
    except Exception:
        # Running the cell will show the mistake.
        return False


async def _run_async(shell: Any, line: str, cell: str) -> None:
    with _profiled(shell, line):
        result = await shell.run_cell_async(cell, transformed_cell=shell.transform_cell(cell))
    _check(result)


def register(shell: Any) -> None:
    def pyebpf(line: str, cell: str) -> Coroutine[Any, Any, None] | None:
        if _asks_for_help(line):
            print(_HELP, subprocess.check_output([find_binary(), "record", "--help"], text=True), sep="\n")
            return None
        if _awaits(shell, cell):
            return _run_async(shell, line, cell)
        with _profiled(shell, line):
            result = shell.run_cell(cell)
        _check(result)
        return None

    def adapt_call(lines: list[str]) -> list[str]:
        """A magic is a plain call, which cannot wait on the kernel's running loop. So its caller awaits."""
        if len(lines) != 1 or not lines[0].startswith(_CALL):
            return lines
        try:
            line, cell = ast.literal_eval("(" + lines[0][len(_CALL) :])
        except (SyntaxError, ValueError, TypeError):
            # It was written by hand.
            return lines
        if _asks_for_help(line):
            # IPython refuses a cell magic without a body.
            return [f"{_CALL}{line!r}, 'pass')\n"]
        return [f"await {lines[0]}"] if _awaits(shell, cell) else lines

    pyebpf.__doc__ = _HELP
    shell.register_magic_function(pyebpf, magic_kind="cell")
    shell.input_transformers_post.append(adapt_call)
