"""The cell magic for IPython and Jupyter."""

from __future__ import annotations

import argparse
import html
import shlex
import tempfile
from pathlib import Path
from typing import Any

from pyebpf._process import Error
from pyebpf._recording import record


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


def register(shell: Any) -> None:
    from IPython.core.error import UsageError  # type: ignore[import-not-found, unused-ignore]

    def pyebpf(line: str, cell: str) -> None:
        """Profile this cell, and show the flame graph.

        %%pyebpf [-o FILE] [OPTION...] takes the options of `pyebpf record`, such as `--mode wall`.
        """
        parser = argparse.ArgumentParser(prog="%%pyebpf", add_help=False, allow_abbrev=False)
        parser.add_argument("-o", "--output")
        known, options = parser.parse_known_args(shlex.split(line))
        with tempfile.TemporaryDirectory(prefix="pyebpf-") as directory:
            recording = record(known.output or Path(directory, "cell.html"), options=options)
            try:
                with recording:
                    result = shell.run_cell(cell)
            except Error as error:
                raise UsageError(str(error)) from None
            summary = recording.summary if known.output else recording.summary.rpartition("\n  wrote ")[0]
            _show(shell, recording.path, summary)
        if not result.success:
            # The traceback has been shown, but "Run all" must stop here as at any other error.
            raise UsageError("the cell failed, and the profile ends there")

    shell.register_magic_function(pyebpf, magic_kind="cell")
