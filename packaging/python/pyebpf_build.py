"""Packs the static binary and the Python package into a wheel.

This is the build backend that pip and uv call in a clone. `make wheel` runs it as a script:

    pyebpf_build.py DIRECTORY ARCH...
"""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import re
import subprocess
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
VERSION = re.findall(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(encoding="utf-8"), re.M)[0]
NAME = f"pyebpf-{VERSION}"
METADATA = f"""\
Metadata-Version: 2.2
Name: pyebpf
Version: {VERSION}
Summary: Sample Python, native and kernel stacks with eBPF, without stopping the target
License: MIT. The binary also contains the libraries in licenses/LICENSES, some of them under the LGPL.
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Requires-Python: >=3.8
Description-Content-Type: text/markdown

"""


def _metadata() -> str:
    """From version 2.2, an sdist's is a promise of what its wheels will have."""
    return METADATA + (ROOT / "README.md").read_text(encoding="utf-8")


def _build_binary(arch: str) -> Path:
    directory = f"build/wheel/{arch}"
    make = ["make", "--no-print-directory", f"ARCH={arch}", "wheel-parts"]
    jobs = [] if "-j" in os.environ.get("MAKEFLAGS", "") else [f"-j{os.cpu_count()}"]
    try:
        # A make above us shares its jobs through descriptors.
        subprocess.run([*make, *jobs], cwd=ROOT, check=True, close_fds=False)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(
            f"pyebpf: cannot compile the binary: {error}. That needs the packages in "
            "packaging/deps/build.txt, which 'sudo make deps' installs; or install a wheel that "
            "'make wheel' made on another machine."
        )
    return ROOT / directory


def _pack(directory: Path, arch: str) -> str:
    parts = _build_binary(arch)
    machine = arch.replace("arm64", "aarch64")
    # The binary is static, so it runs with any C library.
    platforms = [f"{libc}_{machine}" for libc in ("manylinux2014", "manylinux_2_17", "musllinux_1_1")]
    tags = "".join(f"Tag: py3-none-{each}\n" for each in platforms)
    info, binary = f"{NAME}.dist-info", f"{NAME}.data/scripts/pyebpf"
    package = sorted([*HERE.glob("pyebpf/*.py"), HERE / "pyebpf/py.typed"])
    files = {f"pyebpf/{path.name}": path.read_bytes() for path in package}
    files[binary] = (parts / "pyebpf").read_bytes()
    files[f"{info}/licenses/LICENSES"] = (parts / "LICENSES").read_bytes()
    files[f"{info}/METADATA"] = _metadata().encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: pyebpf\nRoot-Is-Purelib: false\n{tags}".encode()
    record = ""
    for path, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    name = f"{NAME}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(directory / name, "w") as wheel:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if path == binary else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return _pack(Path(wheel_directory), platform.machine().replace("aarch64", "arm64"))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """The last commit."""
    archive = Path(sdist_directory, f"{NAME}.tar.gz").resolve()
    extra = f"--add-virtual-file={NAME}/PKG-INFO:{_metadata()}"
    subprocess.run(
        ["git", "archive", f"--prefix={NAME}/", extra, "-o", archive, "HEAD"], cwd=ROOT, check=True
    )
    return archive.name


if __name__ == "__main__":
    for wanted in sys.argv[2:]:
        print(f"  WHEEL  {Path(sys.argv[1], _pack(Path(sys.argv[1]), wanted))}")
