"""The agent against the OpenTelemetry Collector's own OTLP receiver."""

import json

import pytest
from agent.harness import collecting, plant
from support.capture import MS, STARTED, Capture, Mode, Process, State, Thread, py
from support.product import until

pytestmark = pytest.mark.full


@pytest.fixture
def collector():
    with collecting() as process:
        yield process


def test_every_mode_is_taken_and_a_refusal_holds_nothing_up(agent, idle, collector):
    def capture(mode, service, state):
        return Capture(mode).add(
            [py("main")], 3, Thread(Process(1, script=service), 1), weight=MS, state=state
        )

    captures = (
        capture(Mode.CPU, "refused", State.RUNNING),
        capture(Mode.CPU, "a", State.RUNNING),
        capture(Mode.OFF_CPU, "b", State.SLEEPING),
        capture(Mode.GIL_WAIT, "c", State.GIL_WAIT),
        capture(Mode.WALL, "d", State.RUNNING),
    )
    for number, planted in enumerate(captures):
        plant(agent.directory, planted, STARTED + number * 10**9, "otlp")
    with agent.running("-p", idle.pid, "--keep-time=9999d", "--otlp", collector.url):
        until(lambda: agent.metric("sends_total", backend="otlp", result="delivered") == 4, "four captures")
    taken = [json.loads(line) for line in collector.communicate()[0].splitlines()]
    assert [(each["service"], each["type"], each["totals"]["main"]) for each in taken[:5]] == [
        ("a", "samples", 3),
        ("b", "off_cpu", 3 * MS),
        ("c", "gil_wait", 3 * MS),
        ("d", "wall", 3 * MS),
        ("d", "samples", 3),
    ]
    assert agent.metric("sends_total", backend="otlp", result="refused") == 1
    assert agent.metric("requests_total", backend="otlp", result="failed") == 0
    assert "It said: Permanent error: this service is not welcome\n" in agent.log.read_text()


def test_a_wrong_path_gets_the_remedy(agent, idle, collector):
    plant(agent.directory, Capture().add([py("main")]), STARTED, "otlp")
    with agent.running("-p", idle.pid, "--keep-time=9999d", "--otlp", collector.url + "/elsewhere"):
        until(lambda: "service.profilesSupport" in agent.log.read_text(), "the hint")
