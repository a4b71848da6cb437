"""--annotate shows the text that ran, or none."""

import shutil
import sys
import time
import zipapp

import pytest
from support import interpreters
from support.product import record, run, started

PROGRAM = """import time
def spin():
    end = time.process_time() + {seconds}
    while time.process_time() < end: pass  # {remark}
print(flush=True)
spin()
"""


def program(remark: str, seconds: float = 0.3) -> str:
    return PROGRAM.format(remark=remark, seconds=seconds)


def annotated(capture, *args, **options) -> str:
    return run("report", capture, "--annotate", "spin", *args, **options).stdout


@pytest.mark.full
def test_a_relative_path_is_not_taken_for_another_file(capture, tmp_path):
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "app.py").write_text(program(f"of {name}"))
    record(capture, interpreters.require("pyenv-3.8").executable, "app.py", cwd=tmp_path / "ours", hz=999)
    assert "# of ours" in annotated(capture, cwd=tmp_path / "ours")
    assert "# of ours" in annotated(capture, "--source-dir", tmp_path / "ours", cwd=tmp_path / "theirs")
    for args in ((), ("--source-dir", tmp_path / "theirs")):
        text = annotated(capture, *args, cwd=tmp_path / "theirs")
        assert "# of" not in text
        assert "not the file that ran" in text


@pytest.mark.parametrize("flags", [[], ["--source"]])
def test_a_file_of_a_container_is_not_the_one_on_the_host(flags, capture, tmp_path):
    (tmp_path / "app.py").write_text(program("of the host"))
    (tmp_path / "layer.py").write_text(program("of the container"))
    script = f"mount --bind layer.py app.py && exec {sys.executable} {tmp_path}/app.py"
    record(capture, "unshare", "--mount", "sh", "-c", script, cwd=tmp_path, hz=999, flags=flags)
    (tmp_path / "layer.py").unlink()
    text = annotated(capture)
    assert "# of the host" not in text
    assert ("# of the container" in text) == bool(flags)


def test_a_file_deployed_since_the_start_is_not_what_runs(capture, tmp_path):
    (path := tmp_path / "app.py").write_text(program("old", 60))
    with started(sys.executable, path) as child:
        time.sleep(0.05)
        path.write_text(program("new", 60))
        run("record", "-p", child.pid, "-d", 0.3, "-F", 999, "--source", "-o", capture)
    text = annotated(capture)
    assert "# new" not in text
    assert "written after the process had started" in text


@pytest.mark.parametrize("compressed", [False, True])
def test_a_zipapp_that_has_gone(compressed, capture, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text("import job\n")
    (tmp_path / "app/job.py").write_text(program("zipped"))
    zipapp.create_archive(tmp_path / "app", tmp_path / "app.pyz", "/usr/bin/python3", compressed=compressed)
    record(capture, sys.executable, tmp_path / "app.pyz", hz=999, flags=["--source"])
    shutil.rmtree(tmp_path / "app")
    (tmp_path / "app.pyz").unlink()
    assert "# zipped" in annotated(capture)


@pytest.mark.parametrize("build", ["pyenv-3.7", "conda-3.14t"])
def test_what_only_linecache_holds(build, capture):
    code = f"""
import linecache
text = {program("generated")!r}
linecache.cache["<made>"] = (len(text), None, text.splitlines(True), "<made>")
exec(compile(text, "<made>", "exec"))
"""
    record(capture, interpreters.require(build).executable, "-c", code, hz=999, flags=["--source"])
    assert "# generated" in annotated(capture)


def test_a_process_cannot_have_a_file_stored_that_its_user_may_not_read(capture, tmp_path):
    (secret := tmp_path / "secret.py").write_text(program("private"))
    secret.chmod(0o600)
    code = f"exec(compile({program('public')!r}, {str(secret)!r}, 'exec'))"
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    record(capture, *user, "/usr/bin/python3", "-c", code, hz=999, flags=["--source"], cwd="/")
    assert "# private" not in annotated(capture)
    assert "was no file that could be read" in annotated(capture)
