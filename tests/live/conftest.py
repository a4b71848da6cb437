import ctypes
import functools
import os
import subprocess
from pathlib import Path

import pytest
from support import interpreters, product
from support.product import WORKLOADS, until

CLONE_NEWNS = 0x20000
DEBUG_FILES = Path("/usr/lib/debug")


@pytest.fixture(autouse=True, scope="session")
def _needs_root():
    if os.geteuid() != 0:
        interpreters.missing("loading BPF programs needs root")


@pytest.fixture(scope="session")
def _own_mounts(_needs_root):
    libc = ctypes.CDLL(None, use_errno=True)
    assert libc.unshare(CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
    subprocess.run(["mount", "--make-rslave", "/"], check=True)


@pytest.fixture(autouse=True)
def _no_debug_files(request, _own_mounts):
    """python3-dbg brings symbols for Debian's Python and libc, which few hosts in production have."""
    hide = DEBUG_FILES.exists() and not request.node.get_closest_marker("debug_files")
    if hide:
        subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "none", DEBUG_FILES], check=True)
    yield
    if hide:
        subprocess.run(["umount", "--no-mtab", "--lazy", DEBUG_FILES], check=True)


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Gives the environment in which an interpreter can import the workloads and the bounce extension."""

    @functools.cache
    def for_interpreter(python):
        directory = tmp_path_factory.mktemp("bounce")
        flags = [
            "-O2",
            "-fomit-frame-pointer",
            "-shared",
            "-fPIC",
            *(f"-I{path}" for path in python.include_dirs),
        ]
        subprocess.run([python.cc, *flags, WORKLOADS / "bounce.c", "-o", directory / "bounce.so"], check=True)
        return {**os.environ, "PYTHONPATH": f"{directory}:{WORKLOADS}", "PYTHONDONTWRITEBYTECODE": "1"}

    return for_interpreter


@pytest.fixture
def plugins(tmp_path) -> Path:
    for name, size in (("plugin_a", 512), ("plugin_b", 4096)):
        flags = ["-O2", "-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME_SIZE={size}"]
        subprocess.run(["gcc", *flags, WORKLOADS / "plugin.c", "-o", tmp_path / f"{name}.so"], check=True)
    return tmp_path


@pytest.fixture
def mounted(plugins, tmp_path_factory):
    """The plugins on a FUSE file system, and its server, which a test can stop to make that hang."""
    if not os.path.exists("/dev/fuse"):
        interpreters.missing("this kernel has no FUSE")
    mount = tmp_path_factory.mktemp("mount")
    command = [interpreters.require_tool("bindfs"), "-f", "-o", "attr_timeout=0,entry_timeout=0"]
    with subprocess.Popen([*command, plugins, mount]) as server:
        try:
            until(lambda: os.path.ismount(mount), "the mount")
            yield mount, server
        finally:
            server.kill()
            server.wait()
            subprocess.run(["umount", "--lazy", mount], check=False)


@pytest.fixture(autouse=True)
def _full_speed(request, monkeypatch):
    if request.node.get_closest_marker("full_speed") and product.PYEBPF.parent.name == "sanitized":
        monkeypatch.setattr(product, "PYEBPF", product.PLAIN_PYEBPF)
