"""Backends that are down, slow or unwilling, and what the sender may know."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from agent.harness import plant, report
from agent.receiver import Answer
from support.capture import STARTED, Capture, py
from support.product import run, until

SECRET = "hunter2-correct-horse"


@pytest.fixture
def waiting(agent, idle):
    """Arguments for an agent that has one capture to send to each backend."""
    plant(agent.directory, Capture().add([py("main")], 5), STARTED, "pyroscope", "otlp")
    return ("-p", idle.pid, "--keep-time=9999d")


def descendants(pid):
    children = [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return children + [below for child in children for below in descendants(child)]


@pytest.mark.full
def test_every_interval_arrives_or_is_refused(agent, busy, pyroscope, otlp):
    receivers = (pyroscope, otlp)
    args = ("-p", busy.pid, "-F", 199, "--interval=0.7", pyroscope.option, otlp.option)
    with agent.running(*args, stop=signal.SIGKILL):
        agent.await_captures(2)
        for receiver in receivers:
            receiver.answer = Answer(None)
            receiver.listen()
        until(lambda: all(receiver.requests for receiver in receivers), "requests that hang")
        agent.await_captures(2)
    assert len(agent.unsent()) >= 2 * 4 and list(agent.directory.glob("*.partial"))

    refusal = Answer(400, body=b"bad\x1b[2J")
    for receiver in receivers:
        receiver.script = [
            Answer(503),
            Answer(),
            Answer(429, {"Retry-After": "2"}),
            refusal,
            refusal,
            Answer(None),
        ]
        receiver.answer = Answer()
    with agent.running(*args, "--send-timeout=1"):
        until(lambda: not any(receiver.script for receiver in receivers), "every answer")
        until(lambda: len(agent.unsent()) <= 2, "the queues to empty")
    assert not agent.unsent() and not list(agent.directory.glob("*.partial"))

    local = sorted(filter(None, (report(path)["samples"] for path in agent.captures())))
    for receiver in receivers:
        sends = {
            result: agent.metric("sends_total", backend=receiver.protocol, result=result)
            for result in ("delivered", "refused", "expired")
        }
        assert sends == {"delivered": len(agent.captures()) - 2, "refused": 2, "expired": 0}
        assert sorted(upload.stacks.total() for upload in receiver.uploads() + receiver.uploads(400)) == local
        limited = [request.status for request in receiver.requests].index(429)
        first, second = receiver.requests[limited : limited + 2]
        assert second.time - first.time >= 2 and second.body == first.body
        assert agent.log.read_text().count(f"{receiver.protocol} refused") == 1
    assert "bad\\x1b[2J" in agent.log.read_text()


@pytest.mark.full
def test_a_capture_that_always_fails_lets_the_others_pass(agent, waiting, pyroscope):
    later = plant(agent.directory, Capture().add([py("later")]), STARTED + 10**9, "pyroscope")
    pyroscope.grudge = Answer(500, body=b'{"code":"internal","message":"a \\"bad\\" day"}')
    with agent.running(*waiting, pyroscope.listen().option):
        until(lambda: not later.with_suffix(".unsent-pyroscope").exists(), "the later capture")
    assert [request.status for request in pyroscope.requests[:3]] == [500, 500, 200]
    assert agent.unsent()[1] == agent.captures()[0].with_suffix(".unsent-pyroscope")
    assert 'It said: a "bad" day\n' in agent.log.read_text()


@pytest.mark.full
def test_a_restart_resumes_within_a_capture(agent, idle, otlp):
    capture = Capture()
    for number in range(300):
        capture.add([py(f"f{number}" + "x" * 10_000)])
    marker = plant(agent.directory, capture, STARTED, "otlp").with_suffix(".unsent-otlp")
    args = ("-p", idle.pid, "--keep-time=9999d", otlp.listen(Answer(), Answer(None)).option)
    with agent.running(*args, stop=signal.SIGKILL):
        until(lambda: not otlp.script and marker.stat().st_size, "the second request")
    with agent.running(*args):
        until(lambda: not marker.exists(), "the rest")
    assert (
        sum(upload.stacks.total() for upload in otlp.uploads() if upload.labels["host.name"] == "web1") == 300
    )


def test_what_outlives_the_limits_is_counted(agent, busy, otlp):
    with agent.running("-p", busy.pid, "-F", 499, "--interval=0.1", "--keep-size=8K", otlp.option):
        # The first captures may have no samples, and so nothing to send.
        until(
            lambda: agent.metric("sends_total", backend="otlp", result="expired") >= 5, "captures to expire"
        )
    left = {
        result: agent.metric("sends_total", backend="otlp", result=result)
        for result in ("expired", "delivered")
    }
    assert len(agent.unsent()) <= len(agent.captures()) <= 2
    assert sum(left.values()) + len(agent.unsent()) == agent.metric("captures_total")


def test_a_rejection_within_a_success_and_a_damaged_capture_are_refused(agent, waiting, otlp):
    plant(agent.directory, Capture(), STARTED + 10**9, "otlp").write_bytes(b"rubbish")
    otlp.listen(Answer(body=b"\x0a\x09\x08\x01\x12\x05quota"))
    with agent.running(*waiting, otlp.option):
        until(lambda: agent.metric("sends_total", backend="otlp", result="refused") == 2, "two refusals")
    assert "quota" in agent.log.read_text() and "damaged" in agent.log.read_text()


def test_the_sender_has_no_privileges_and_shows_no_secret(agent, waiting, pyroscope, otlp, tmp_path):
    (tmp_path / "headers").write_text(f"# ours\r\nAuthorization: Bearer {SECRET}\r\n")
    pyroscope.listen(Answer(None))
    otlp.listen(Answer(401, body=f"who is {SECRET}-2?".encode()))
    args = (
        *waiting,
        pyroscope.option,
        otlp.option,
        "--pyroscope-headers",
        tmp_path / "headers",
        "--tenant=a",
    )
    environment = {**os.environ, "PYEBPF_OTLP_HEADERS": f"Api-Key: {SECRET}-2"}
    with agent.running(*args, env=environment, stop=signal.SIGKILL) as process:
        until(
            lambda: pyroscope.requests and agent.metric("sends_total", backend="otlp", result="refused"),
            "both",
        )
        senders = [Path(f"/proc/{pid}") for pid in descendants(process.pid)]
        [curl] = [path for path in senders if (path / "comm").read_text() == "curl\n"]
        assert SECRET not in (curl / "cmdline").read_text() + (curl / "environ").read_text()
        for path in senders:
            status = (path / "status").read_text()
            assert "Uid:\t65534\t65534\t65534" in status and "CapPrm:\t0000000000000000" in status
            assert os.getpriority(os.PRIO_PROCESS, int(path.name)) == os.getpriority(os.PRIO_PROCESS, 0)
    until(lambda: all(map(has_ended, senders)), "the senders to end with the agent")
    first, second = pyroscope.requests[0].headers, otlp.requests[0].headers
    assert (first["Authorization"], first["Api-Key"], first["X-Scope-OrgID"]) == (
        f"Bearer {SECRET}",
        None,
        "a",
    )
    assert (second["Authorization"], second["Api-Key"]) == (None, f"{SECRET}-2")
    assert "401" in agent.log.read_text() and SECRET not in agent.log.read_text()


def has_ended(process):
    try:
        return "(zombie)" in (process / "status").read_text()
    except OSError:
        return True


def test_certificates_are_verified(agent, waiting, otlp):
    with tempfile.NamedTemporaryFile() as pem:
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout -"
        )
        made = subprocess.run(
            [*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], capture_output=True, check=True
        )
        Path(pem.name).write_bytes(made.stdout)
        os.chmod(pem.name, 0o644)
        otlp.listen(certificate=Path(pem.name))
        with agent.running(*waiting, otlp.option):
            until(lambda: "--ca-file" in agent.log.read_text(), "the certificate to be refused")
        assert not otlp.requests
        with agent.running(*waiting, otlp.option, "--ca-file", pem.name):
            until(lambda: otlp.requests, "a request")


def test_a_proxy_is_used(agent, waiting, otlp, pyroscope):
    with agent.running(*waiting, otlp.option, env={**os.environ, "http_proxy": pyroscope.listen().url}):
        until(lambda: pyroscope.requests, "a request")
    assert pyroscope.requests[0].path == f"{otlp.url}/v1development/profiles"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--otlp=127.0.0.1:1"], "takes a URL such as"),
        ([f"--otlp=http://me:{SECRET}@127.0.0.1:1"], "--otlp-headers FILE"),
        (["--otlp={url}/v1development/profiles"], "takes the base URL"),
        (["--otlp={url}", "--otlp-headers=secret"], "line 1 of secret is not a header"),
        (["--otlp={url}", "--otlp-headers=absent"], "cannot read absent"),
        (["--otlp={url}", "--tenant=a\r\nb: c"], "cannot be sent in a header"),
        (["--otlp={url}", "--send-as=root"], "name another user"),
        (["--label=a=b"], "add --pyroscope URL"),
        (["--label=__name__=b"], "KEY=VALUE"),
        (["--label=a.b=1", "--label=a_b=2"], "given twice"),
        (["--keep-size=500"], "such as 500M"),
        (["--interval=2h"], "from 0.1s to 1h"),
        (["--dir=secret"], "choose another --dir"),
    ],
)
def test_bad_options(agent, idle, otlp, tmp_path, args, message):
    (tmp_path / "secret").write_text(SECRET)
    words = (arg.format(url=otlp.url) for arg in args)
    done = run("agent", "-p", idle.pid, "--dir", agent.directory, *words, check=False, cwd=tmp_path)
    assert done.returncode and message in done.stderr and SECRET not in done.stderr
