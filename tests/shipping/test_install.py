"""Each way to get pyebpf gives one that records a profile, away from the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.interpreters import missing, require_tool
from support.product import ROOT, Profile, names

SPIN = "import time\ndef spin():\n    while time.process_time() < 1: sum(range(9999))\nspin()"
# What is unpacked there is seen by this one command alone.
PRIVATE_USR_AND_DPKG = """
for directory in usr var/lib/dpkg var/log; do
    mkdir -p "$0/$directory/upper" "$0/$directory/work"
    mount -t overlay -o "lowerdir=/$directory,upperdir=$0/$directory/upper,workdir=$0/$directory/work" \
        overlay "/$directory"
done
"""


def run(*command, cwd=ROOT) -> str:
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def make(*words, cwd=ROOT):
    run(ROOT / "packaging/as-user", "make", f"-j{os.cpu_count()}", *words, cwd=cwd)


def expect_profile(directory: Path, *pyebpf):
    if os.geteuid():
        missing("recording needs root")
    folded = run(*pyebpf, "record", "-f", "folded", "--", "/usr/bin/python3", "-c", SPIN, cwd=directory)
    Profile.parse(folded).expect_share(lambda stack: "spin" in names(stack), share=0.5, at_least=50)


def files(directory: Path) -> set[str]:
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


@pytest.mark.full
def test_the_static_binary_needs_nothing_else(tmp_path):
    make("static")
    binary = shutil.copy(ROOT / "build/static/pyebpf", tmp_path)
    assert not re.search("INTERP|NEEDED", run("readelf", "--segments", "--dynamic", binary))
    expect_profile(tmp_path, binary)


@pytest.mark.full
def test_the_deb_installs_and_records(tmp_path):
    require_tool("dpkg-shlibdeps")
    make("deb")
    deb = max(ROOT.glob("build/pyebpf_*.deb"), key=lambda path: path.stat().st_mtime)
    assert "libbpf1" in run("dpkg-deb", "--field", deb, "Depends")
    contents = run("dpkg-deb", "--contents", deb)
    assert ("pyebpf-agent.service" in contents) == (ROOT / "packaging/pyebpf-agent.service").exists()
    script = (
        f'mount -t tmpfs tmpfs "$0"{PRIVATE_USR_AND_DPKG}dpkg --no-triggers -i "$1" >&2; shift; exec "$@"'
    )
    private = tmp_path / "private"
    private.mkdir()
    expect_profile(tmp_path, "unshare", "--mount", "sh", "-ec", script, private, deb, "/usr/bin/pyebpf")


@pytest.mark.full
def test_a_clone_installs_records_and_uninstalls(tmp_path):
    if not (ROOT / ".git").exists():
        missing("this is not a git checkout")
    clone, staged = tmp_path / "clone", tmp_path / "staged here"
    # Under sudo, the checkout is another user's.
    serve = "--upload-pack=git -c 'safe.directory=*' upload-pack"
    run(require_tool("git"), "clone", serve, "--depth=1", f"file://{ROOT}", clone)
    place = f"DESTDIR={staged}", "PREFIX=/opt/p"
    make("install", "CFLAGS=-O0", *place, cwd=clone)
    assert files(staged / "opt/p") == {
        "bin/pyebpf",
        "share/man/man1/pyebpf.1",
        "share/bash-completion/completions/pyebpf",
        "share/zsh/site-functions/_pyebpf",
        "share/doc/pyebpf/LICENSE",
    }
    shutil.rmtree(clone)
    expect_profile(tmp_path, staged / "opt/p/bin/pyebpf")
    make("uninstall", *place)
    assert not files(staged)


def test_every_library_of_the_static_binary_has_its_licence_listed():
    plan = run("make", "--dry-run", "--always-make", "STATIC=1", "BUILD=build/static")
    (link,) = (line for line in plan.splitlines() if " -static " in line)
    listed = {line.split()[0] for line in (ROOT / "packaging/static-libraries.txt").read_text().splitlines()}
    assert set(re.findall(r" -l(\S+)", link)) <= listed
    assert "======== libelf-dev" in run(ROOT / "packaging/static-licenses")
