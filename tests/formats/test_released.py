"""Every release's captures still open, and scripts keep working. See tests/fixtures/released.py."""

import json
import lzma
import os

import pytest
from fixtures import released
from support.interpreters import missing, require_tool
from support.product import run

FOLDERS = sorted(path for path in released.FIXTURES.iterdir() if path.is_dir() and path.name != "__pycache__")
CAPTURES = [capture for folder in FOLDERS for capture in released.captures(folder)]

each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
each_capture = pytest.mark.parametrize(
    "capture", CAPTURES, ids=lambda path: f"{path.parent.name}/{path.stem}"
)


def promised(folder, name):
    lines = set((folder / "expected" / f"{name}.txt").read_text().splitlines())
    assert lines
    return lines


@each_capture
def test_reads_whole(capture):
    done = run("report", capture, "--json")
    text = lzma.decompress(released.stored(capture, "perf-script.xz").read_bytes())
    assert done.stderr == ""
    assert json.loads(done.stdout)["samples"] == text.count(b"\n\n") > 0


@each_capture
@pytest.mark.parametrize("form", released.TEXTS)
def test_text_is_the_releases(capture, form):
    expected = lzma.decompress(released.stored(capture, f"{form}.xz").read_bytes())
    assert released.export(capture, form, "all").split(b"\n") == expected.split(b"\n")


@each_capture
def test_every_machine_format_is_the_releases(capture):
    assert released.digests(capture) == json.loads(released.stored(capture, "digests.json").read_text())


@each_folder
def test_no_json_key_is_gone(folder):
    assert not promised(folder, "json-keys") - released.json_keys(folder)


@each_folder
def test_no_command_or_option_is_gone(folder):
    for unlisted in promised(folder, "options") - released.options():
        # An unknown option, or a prefix of several, would be refused before either --help is reached.
        command, option = unlisted.split()
        words = [command, option, "own" if option == "--pools" else "--help", "--help"]
        assert run(*words).stdout.startswith(f"Usage: pyebpf {command}")


@each_folder
def test_no_metric_is_gone(folder):
    if os.geteuid():
        missing("the agent needs root")
    require_tool("curl")
    assert not promised(folder, "metrics") - released.metrics()
