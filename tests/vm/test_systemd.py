"""The shipped unit's sandbox, under real systemd, takes nothing from the agent."""

import re
import shutil
import subprocess

from support import product
from support.interpreters import missing, require_tool
from vm import guest as guests
from vm.job import HERE, TIMEOUT, Job

LIBRARY = """
static void named_by_debug_file(void) { for (volatile int i = 0; i < 1 << 21; i++); }
void spin(void) { named_by_debug_file(); }
"""
BUILD = """
gcc -shared -fPIC -o stripped.so -x c -
objcopy --only-keep-debug stripped.so stripped.debug
objcopy --strip-all --add-gnu-debuglink=stripped.debug stripped.so
"""


def test_the_unit_names_and_sends_everything(tmp_path):
    job = Job(guests.GUESTS["x86-6.1"], tmp_path)
    require_tool("systemctl")
    if reason := job.why_unavailable():
        missing(reason)
    tmp_path.chmod(0o755)
    unit = product.ROOT / "packaging/pyebpf-agent.service"
    for source in (job.binary, unit, HERE / "systemd", *HERE.glob("workload/*.py")):
        shutil.copy(source, tmp_path)
    subprocess.run(["sh", "-ec", BUILD], input=LIBRARY, text=True, cwd=tmp_path, check=True)

    result = guests.run(job.guest, "./systemd", tmp_path, TIMEOUT)
    assert result.status == 0, result.output + job.read("services.log")
    assert set(job.read("result").split()) == {"Result=success", "NRestarts=0"}
    profile = product.folded(tmp_path / "history")
    for name in ("named_by_debug_file", "named_by_perf_map"):
        assert profile.through(name).total, f"{name} is missing:\n{profile}"
    assert re.search(rb"service\.name.{4}shop", (tmp_path / "request").read_bytes(), re.S)
