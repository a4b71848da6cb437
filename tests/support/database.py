"""A PostgreSQL of one's own."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.interpreters import missing


@contextlib.contextmanager
def postgres_running():
    """Gives the directory of its socket. It listens on no port."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or missing(
        "PostgreSQL is not installed"
    )
    with tempfile.TemporaryDirectory() as directory:
        shutil.chown(directory, "nobody")
        options = {"user": "nobody", "cwd": directory, "check": True, "stdout": subprocess.DEVNULL}
        subprocess.run([programs / "initdb", "-D", "data", "-U", "test", "-A", "trust", "-N"], **options)
        control = [programs / "pg_ctl", "-D", "data", "-l", "log", "-w"]
        subprocess.run([*control, "-o", f"-h '' -k {directory} -F", "start"], **options)
        try:
            yield directory
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **options)
