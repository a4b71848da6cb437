"""Each command of the guide runs, and each link of the manual leads somewhere."""

import re
import shlex
import subprocess
import sys

import pytest
from support.product import OWN_PID_NAMESPACE, PYEBPF, ROOT, WORKLOADS

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def runnable(command: str) -> str:
    """On the guide's own program, briefly, and with nothing outside the test's directory."""
    command = re.sub(r"\b(PID|WORKER)\b", "$pid", command.removeprefix("sudo ").removeprefix("pyebpf "))
    command = re.sub(r"-d \d+", "-d 1", command).replace("/var/lib/pyebpf", "history")
    command = command.replace("python3 job.py", f"{sys.executable} -c 'sum(range(10**7))'")
    if command.startswith("why -p") and " -d " not in command:
        command += " -d 1"
    if command.startswith("agent"):
        return f"timeout --preserve-status 4 {PYEBPF} {command} --dir history --interval 1"
    if command.startswith("top"):
        return f"(sleep 3; echo q) | TERM=xterm script -qec {shlex.quote(f'{PYEBPF} {command}')} /dev/null"
    if "fatal-signal" in command:
        return f"{PYEBPF} why -- {sys.executable} {WORKLOADS}/troubles.py kill || {PYEBPF} {command}"
    return f"{PYEBPF} {command}"


@pytest.mark.full
def test_each_command_of_the_guide(tmp_path):
    sections = (ROOT / "docs/guide.md").read_text().split("\n## ")
    commands = [re.findall(r"^    ((?:sudo )?pyebpf .*)", section, re.M) for section in sections]
    assert sum(map(len, commands)) > 30
    # Each section reads the capture of the service, whatever the last one has recorded.
    again = "test ! -e pyebpf.data || { test -e first || cp pyebpf.data first; cp first pyebpf.data; }"
    steps = [step for section in commands for step in (*map(runnable, section), again)]
    start = f"{sys.executable} {WORKLOADS}/troubles.py serve & export pid=$!; sleep 1"
    script = "\n".join([start, *steps])
    subprocess.run([*OWN_PID_NAMESPACE, "sh", "-exc", script], cwd=tmp_path, timeout=600, check=True)


def anchors(page) -> set[str]:
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)
