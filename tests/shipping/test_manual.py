"""The man page and the completions have every command and option that --help has."""

import re
import subprocess

import pytest
from support import product
from support.interpreters import require_tool

MANUAL = product.ROOT / "build/manual"


@pytest.fixture(scope="module")
def options() -> dict[str, set[str]]:
    subprocess.run(["packaging/as-user", "make", "-s", "installables"], cwd=product.ROOT, check=True)
    listing = product.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    helps = {line.split()[0]: product.run(line.split()[0], "--help").stdout for line in listing.splitlines()}
    assert all("\nExamples:\n" in text for text in helps.values())
    return {name: set(re.findall(r"^  (?:-., | {4})(--[\w-]+)", text, re.M)) for name, text in helps.items()}


def bash_offers(*words: str) -> set[str]:
    script = 'source "$0"; COMP_WORDS=(pyebpf "$@") COMP_CWORD=$#; _pyebpf; echo "${COMPREPLY[*]}"'
    return set(
        subprocess.check_output(["bash", "-c", script, MANUAL / "pyebpf.bash", *words], text=True).split()
    )


def test_the_man_page(options):
    page = (MANUAL / "pyebpf.1").read_text().replace("\\-", "-").replace("\\&", "")
    sections = {text.split()[0]: text for text in page.split("\n.SS ")[1:]}
    assert sections.keys() == options.keys()
    for command, names in options.items():
        assert set(re.findall(r"\\fB(--[\w-]+)\\fR", sections[command])) == names - {"--help", "--usage"}


def test_bash_completion(options):
    assert bash_offers("") == {*options, "--help", "--version"}
    assert {command: bash_offers(command, "--") for command in options} == options
    assert bash_offers("record", "--mode", "=", "w") == {"wall"}
    assert bash_offers("export", "-f", "p") == {"pprof", "perf-script", "perfetto"}
    assert not bash_offers("record", "--", "python3", "--")


def test_zsh_completion(options):
    script = '_arguments() { print -l -- "$@" }; words=(pyebpf $2 -) CURRENT=3; () { source $1 } $1'
    for command, names in options.items():
        zsh = [require_tool("zsh"), "-fc", script, "zsh", MANUAL / "pyebpf.zsh", command]
        assert set(re.findall(r"^--[\w-]+", subprocess.check_output(zsh, text=True), re.M)) == names
