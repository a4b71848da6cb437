"""The wheel, in fresh environments away from the checkout: its command, its `with` block and its magic."""

import html
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from support.interpreters import missing, require, require_tool
from support.product import ROOT, Profile, folded, functions

NOBODY = 65534
SPINNERS = """
import os, time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(9999))
def before(): spin(0.2)
def inside(): spin(0.3)
def after(): spin(0.2)
"""
# Seen by one command alone, in a mount namespace. $0 is a directory, with the sudoers in it.
WITH_SUDOERS = f"""
mount -t tmpfs tmpfs /run
mount --bind "$0/sudoers" /etc/sudoers
exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"
"""
IN_A_KERNEL = """
import json, sys
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(startup_timeout=120)
try:
    for cell in json.load(sys.stdin):
        shown = []
        reply = client.execute_interactive(cell, output_hook=lambda message: shown.append(message["content"]))
        print(json.dumps({"status": reply["content"]["status"], "shown": shown}, default=str))
finally:
    manager.shutdown_kernel(now=True)
"""


def run(*command, check=True, env=None, **options):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env=inherited | (env or {}), capture_output=True, text=True, timeout=900, **options
    )
    assert not check or done.returncode == 0, f"{words} failed:\n{done.stdout}{done.stderr}"
    return done


def install(python, venv: Path, source, **options) -> Path:
    run(python, "-m", "venv", "--without-pip", venv)
    pip = require("pyenv-3.13").executable, "-m", "pip", "--python", venv / "bin/python"
    run(*pip, "install", "--no-index", source, **options)
    return venv


def expect_recording(*pyebpf, cwd):
    done = run(
        *pyebpf, "record", "-f", "folded", "--", "/usr/bin/python3", "-c", SPINNERS + "inside()", cwd=cwd
    )
    assert Profile.parse(done.stdout).through("inside").total >= 15


def expect_block(venv: Path, directory: Path, *prefix):
    block = "before()\nwith pyebpf.record('block.data', frequency=999):\n    inside()\nafter()"
    run(*prefix, venv / "bin/python", "-c", f"import pyebpf{SPINNERS}{block}", cwd=directory)
    profile = folded(directory / "block.data")
    profile.expect_always(lambda stack: not {"before", "after"} & set(functions(stack)))
    assert 0.85 * 300 < profile.through("inside").total < 1.3 * 300


@pytest.fixture(scope="module")
def wheel():
    if os.geteuid():
        missing("recording needs root")
    made = run(ROOT / "packaging/as-user", "make", "wheel", cwd=ROOT).stdout
    return ROOT / re.search(rf"build/\S+{os.uname().machine}\.whl", made)[0]


@pytest.fixture(scope="module")
def venv(wheel):
    """With a space in its path, and open to other users."""
    with tempfile.TemporaryDirectory(prefix="my project") as directory:
        os.chmod(directory, 0o755)
        yield install("/usr/bin/python3", Path(directory, "venv"), wheel)


@pytest.fixture
def as_nobody():
    """Gives a directory of nobody's, and the words that run a command as nobody under that sudoers file."""
    require_tool("sudo")
    with tempfile.TemporaryDirectory() as directory:

        def prefix(sudoers):
            Path(directory, "sudoers").write_text(f'Defaults !fqdn, secure_path="/usr/bin:/bin"\n{sudoers}\n')
            return Path(directory), ("unshare", "--mount", "sh", "-ec", WITH_SUDOERS, directory)

        shutil.chown(directory, NOBODY)
        yield prefix


def test_each_wheel_has_its_machines_binary_and_the_notices(wheel):
    for path in wheel.parent.glob("pyebpf-*.whl"):
        machine = re.search(r"manylinux_2_17_(\w+)\.musllinux_1_1_\1", path.name)[1]
        with zipfile.ZipFile(path) as archive:
            files = {Path(name).name: archive.read(name) for name in archive.namelist()}
        assert files["pyebpf"][18] == {"x86_64": 62, "aarch64": 183}[machine]
        assert b"======== libelf-dev" in files["LICENSES"] and "py.typed" in files


def test_the_sdist_promises_the_wheels_metadata(wheel, tmp_path):
    if not (ROOT / ".git").exists():
        missing("this is not a git checkout")
    (tmp_path / "gitconfig").write_text("[safe]\ndirectory = *\n")
    settings = {
        "PYTHONPATH": str(ROOT / "packaging/python"),
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
    }
    code = "import pyebpf_build; print(pyebpf_build.build_sdist('.'))"
    name = run("/usr/bin/python3", "-Bc", code, cwd=tmp_path, env=settings).stdout.strip()
    stem = name.removesuffix(".tar.gz")
    with tarfile.open(tmp_path / name) as sdist, zipfile.ZipFile(wheel) as archive:
        promised = sdist.extractfile(f"{stem}/PKG-INFO").read()
        assert promised == archive.read(f"{stem}.dist-info/METADATA")
    assert promised.startswith(b"Metadata-Version: 2.2\n")


def test_the_command_and_the_module_record(venv, tmp_path):
    expect_recording(venv / "bin/pyebpf", cwd=tmp_path)
    expect_recording(venv / "bin/python", "-m", "pyebpf", cwd=tmp_path)


def test_uv_installs_it_as_a_tool(wheel, wheels_python, tmp_path):
    places = {f"UV_{name}_DIR": str(tmp_path / name) for name in ("TOOL", "TOOL_BIN", "CACHE")}
    run(
        wheels_python.with_name("uv"),
        "tool",
        "install",
        "--offline",
        "--python=/usr/bin/python3",
        wheel,
        env=places,
    )
    expect_recording(tmp_path / "TOOL_BIN/pyebpf", cwd=tmp_path)


@pytest.mark.statistical
@pytest.mark.parametrize("python", ["pyenv-3.8", "musl-3.11"])
def test_the_block_alone_is_recorded(wheel, wheels_python, tmp_path, python):
    """By uv, since our musl build lacks the zlib that pip needs."""
    uv, venv = (wheels_python.with_name("uv"), "--no-cache", "--offline"), tmp_path / "venv"
    run(*uv, "venv", "--python", require(python).executable, venv)
    run(*uv, "pip", "install", "--python", venv, wheel)
    expect_block(venv, tmp_path)


@pytest.mark.statistical
def test_it_installs_from_git(wheel, tmp_path):
    if not (ROOT / ".git").exists():
        missing("this is not a git checkout")
    # Under sudo, the checkout is another user's.
    (tmp_path / "gitconfig").write_text("[safe]\ndirectory = *\n")
    settings = {"CFLAGS": "-O0", "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
    venv = install("/usr/bin/python3", tmp_path / "venv", f"git+file://{ROOT}", env=settings)
    expect_recording(venv / "bin/pyebpf", cwd=tmp_path)
    expect_block(venv, tmp_path)


def test_a_block_may_fork_wait_and_raise(venv, tmp_path):
    block = """
with pyebpf.record("out.folded", mode="wall"):
    if os.fork():
        with contextlib.suppress(ChildProcessError):
            while os.wait(): pass
        after()
        raise KeyError("mine")
    inside()
"""
    done = run(
        venv / "bin/python", "-c", f"import contextlib, pyebpf{SPINNERS}{block}", cwd=tmp_path, check=False
    )
    assert done.stderr.endswith("KeyError: 'mine'\n")
    profile = Profile.parse((tmp_path / "out.folded").read_text())
    assert profile.through("inside").total and profile.through("after").total
    assert len({stack[0] for stack in profile.stacks}) == 2, "the recorder is in its own profile"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'absent/x.html'", "absent/x.html: No such file"),
        ("mode='fast'", "--mode takes cpu, "),
        ("options=['--help']", "records nothing"),
    ],
)
def test_a_mistake_is_raised_before_the_block_runs(venv, tmp_path, arguments, message):
    code = f"import pyebpf\nwith pyebpf.record({arguments}): print('ran')"
    done = run(venv / "bin/python", "-c", code, cwd=tmp_path, check=False)
    assert not done.stdout and re.search(f"Error: .*{message}", done.stderr)


@pytest.mark.statistical
def test_without_privileges_the_block_uses_sudo(venv, as_nobody):
    directory, prefix = as_nobody("nobody ALL=NOPASSWD: ALL")
    expect_block(venv, directory, *prefix)
    assert (directory / "block.data").stat().st_uid == NOBODY


def test_without_sudo_the_block_gives_the_remedy(venv, as_nobody):
    directory, prefix = as_nobody("nobody ALL=ALL")
    code = "import pyebpf\nwith pyebpf.record(): pass"
    error = run(*prefix, venv / "bin/python", "-c", code, cwd=directory, check=False).stderr.splitlines()[-1]
    assert "a password is required" in error and f"sudo '{venv}/bin/pyebpf' record -p" in error


def test_the_command_that_a_refusal_prints_works(venv, as_nobody):
    directory, prefix = as_nobody("nobody ALL=NOPASSWD: ALL")
    activated = {"cwd": directory, "env": {"PATH": f"{venv}/bin:/usr/bin"}}
    code = "import pyebpf; print('in the venv')"
    refusal = run(*prefix, "pyebpf", "record", "--", "python", "-c", code, check=False, **activated).stderr
    assert run(*prefix, "sh", "-c", refusal.split("The command: ")[1], **activated).stdout == "in the venv\n"


def run_cells(cells, venv, python, directory):
    [site] = venv.glob("lib/*/site-packages")
    settings = {"PYTHONPATH": str(site), "HOME": str(directory)}
    done = run(python, "-c", IN_A_KERNEL, input=json.dumps(cells), cwd=directory, env=settings)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.statistical
def test_the_magic_shows_the_page_in_a_real_kernel(venv, wheels_python, tmp_path):
    cells = (
        f"%load_ext pyebpf{SPINNERS}",
        "%%pyebpf --mode wall -F 499\ninside()\nkept = 6 * 7\nkept",
        "%%pyebpf -o 'my cell.folded'\ninside()\n1 / (kept - 42)",
        "%%pyebpf --no-such-option\npass",
    )
    replies = run_cells(cells, venv, wheels_python, tmp_path)
    assert [reply["status"] for reply in replies] == ["ok", "ok", "error", "error"], replies
    value, profile = (message["data"] for message in replies[1]["shown"] if "data" in message)
    page = html.unescape(re.fullmatch(r'<iframe [^>]*srcdoc="([^"]*)"></iframe>', profile["text/html"])[1])
    assert value["text/plain"] == "42" and page.lower().startswith("<!doctype html>")
    # The kernel's own threads count as idle.
    assert float(re.search(r"([\d.]+)%  spin", profile["text/plain"])[1]) > 40
    assert "ZeroDivisionError" in str(replies[2]) and "--no-such-option" in str(replies[3])
    assert Profile.parse((tmp_path / "my cell.folded").read_text()).through("inside").total


AWAITING = """
import asyncio
async def query():
    await asyncio.sleep(0.01)
    inside()
    return asyncio.get_running_loop()
"""


def test_a_cell_may_await(venv, wheels_python, tmp_path):
    cells = (
        f"%load_ext pyebpf{SPINNERS}{AWAITING}",
        "loop = await query()",
        "%%pyebpf -o cell.folded --async\nsame = await query() is loop\nsame",
        "%%pyebpf\nawait query()\n1 / 0",
    )
    replies = run_cells(cells, venv, wheels_python, tmp_path)
    assert [reply["status"] for reply in replies] == ["ok", "ok", "ok", "error"], replies
    value, _ = (message["data"] for message in replies[2]["shown"] if "data" in message)
    assert value["text/plain"] == "True"
    profile = Profile.parse((tmp_path / "cell.folded").read_text())
    profile.through("inside").expect_always(lambda stack: "query" in functions(stack), at_least=10)
    assert "ZeroDivisionError" in str(replies[3]) and "<iframe" in str(replies[3])


def test_the_magic_prints_its_help(venv, wheels_python, tmp_path):
    cells = ("%load_ext pyebpf", "%%pyebpf --help", "%%pyebpf -h\nawait absent")
    for reply in run_cells(cells, venv, wheels_python, tmp_path)[1:]:
        text = "".join(message.get("text", "") for message in reply["shown"])
        assert reply["status"] == "ok" and "%%pyebpf [-o FILE]" in text and "--mode" in text, reply
