"""A backend on loopback that answers as it is told, and decodes what it accepted.

Decoding holds the requests to Pyroscope's rules, as its source has them in release 2.2.1.
"""

import base64
import functools
import gzip
import http.server
import io
import json
import re
import ssl
import subprocess
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path

from support import interpreters

PATHS = {"pyroscope": "/push.v1.PusherService/Push", "otlp": "/v1development/profiles"}

_OTLP_TO_JSON = """
import json, sys
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceRequest as Request)
for line in sys.stdin:
    request = Request.FromString(bytes.fromhex(line))
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "a field is not in the schema"
    print(json.dumps(MessageToDict(request, preserving_proto_field_name=True)))
"""


@dataclass(frozen=True)
class Answer:
    status: int | None = 200  # None hangs.
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    body: bytes
    status: int | None
    time: float


@dataclass(frozen=True)
class Upload:
    """One profile."""

    id: str
    labels: dict[str, str]
    stacks: Counter[tuple[str, ...]]  # Function names, root first.
    type: str  # As a query of Pyroscope names it.
    time: int  # Milliseconds.
    threads: frozenset[tuple[int, ...]] = frozenset()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            return
        answer = server.script.pop(0) if server.script else server.answer
        if server.grudge and body == (server.requests[0].body if server.requests else body):
            answer = server.grudge
        server.requests.append(Request(self.path, self.headers, body, answer.status, time.monotonic()))
        if answer.status is None:
            self.rfile.read(1)
            return
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *_):
        pass


class Receiver(http.server.ThreadingHTTPServer):
    """Holds its port from the start, and refuses connections until `listen`."""

    def __init__(self, protocol: str):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.protocol = protocol
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: list[Answer] = []
        self.answer = Answer()
        self.requests: list[Request] = []
        self.grudge: Answer | None = None  # For the first request, and each repeat of it.
        self._listens = False

    @property
    def option(self) -> str:
        return f"--{self.protocol}={self.url}"

    def listen(self, *script: Answer, certificate: Path | None = None) -> "Receiver":
        self.script += script
        self.server_activate()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http:", "https:")
        self._listens = True
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        if self._listens:
            self.shutdown()
        self.server_close()

    def uploads(self, status: int = 200) -> list[Upload]:
        requests = [request for request in self.requests if request.status == status]
        assert all(request.path.endswith(PATHS[self.protocol]) for request in requests)
        uploads = _otlp(requests) if self.protocol == "otlp" else _pyroscope(requests)
        places = {(*sorted(upload.labels.items()), upload.type, upload.time) for upload in uploads}
        assert len(places) == len(uploads), "only one profile is kept for each set of labels and time"
        for upload in uploads:
            assert not upload.type.startswith(":"), "a profile without a name is refused"
            assert max(map(len, upload.stacks)) <= 1000, "the innermost frames are dropped"
        return uploads


def _fields(message: bytes, number: int) -> list:
    """The values of one field, in a message whose fields are all varints or length-delimited."""
    stream, found = io.BytesIO(message), []

    def varint() -> int:
        [byte] = stream.read(1)
        return byte if byte < 0x80 else byte & 0x7F | varint() << 7

    while stream.tell() < len(message):
        key, value = varint(), varint()
        assert key & 7 in (0, 2)
        value = stream.read(value) if key & 7 else value
        if key >> 3 == number:
            found.append(value)
    return found


@functools.cache
def _pprof() -> str:
    """What `go tool pprof` runs; looking it up takes far longer than running it."""
    return subprocess.check_output(
        [interpreters.require_tool("go"), "tool", "-n", "pprof"], text=True
    ).strip()


def pprof_stacks(packed: bytes) -> Counter[tuple[str, ...]]:
    assert len(gzip.decompress(packed)) <= 4 << 20
    with tempfile.NamedTemporaryFile(suffix=".pb.gz") as file:
        Path(file.name).write_bytes(packed)
        command = [_pprof(), "-traces", "-sample_index=0", "-unit=ns"]
        text = subprocess.check_output([*command, file.name], encoding="utf-8", stderr=subprocess.DEVNULL)
    stacks: Counter[tuple[str, ...]] = Counter()
    traces = re.split(r"^-+\+-+\n", text, flags=re.M)[1:-1]
    assert len(traces) <= 16_000
    for trace in traces:
        value, frames = re.search(r"^ *(\d+)\w*   (.*)", trace, re.M | re.S).groups()
        stacks[tuple(line.strip() for line in reversed(frames.splitlines()))] += int(value)
    return stacks


def pyroscope_labels(requests: list[Request]) -> set[tuple[str, str]]:
    """The labels of single samples, inside the profiles."""
    found = set()
    for series in (series for request in requests for series in _fields(request.body, 1)):
        profile = gzip.decompress(_fields(_fields(series, 2)[0], 1)[0])
        strings = [text.decode() for text in _fields(profile, 6)]
        labels = (label for sample in _fields(profile, 2) for label in _fields(sample, 3))
        found |= {(strings[_fields(label, 1)[0]], strings[_fields(label, 2)[0]]) for label in labels}
    return found


def _pyroscope(requests: list[Request]) -> list[Upload]:
    uploads = []
    for request in requests:
        assert request.headers["Content-Type"] == "application/proto"
        for series in _fields(request.body, 1):
            pairs = [
                (_fields(pair, 1)[0].decode(), _fields(pair, 2)[0].decode()) for pair in _fields(series, 1)
            ]
            assert len(dict(pairs)) == len(pairs)
            [sample] = _fields(series, 2)
            [packed] = _fields(sample, 1)
            profile = gzip.decompress(packed)
            strings = _fields(profile, 6)
            measures = (_fields(profile, 1)[-1], *_fields(profile, 11))
            words = [strings[_fields(measure, field)[0]].decode() for measure in measures for field in (1, 2)]
            kind = ":".join([dict(pairs)["__name__"], *words])
            start = _fields(profile, 9)[0] // 10**6
            uploads.append(
                Upload(_fields(sample, 2)[0].decode(), dict(pairs), pprof_stacks(packed), kind, start)
            )
    return uploads


def _otlp_stack(tables: dict, index: int) -> tuple[str, ...]:
    locations = (tables["location_table"][i] for i in tables["stack_table"][index]["location_indices"])
    functions = [tables["function_table"][line["function_index"]] for at in locations for line in at["lines"]]
    return tuple(tables["string_table"][function["name_strindex"]] for function in reversed(functions))


def _otlp_type(strings: list[str], profile: dict) -> str:
    measures = (profile["sample_type"], profile.get("period_type", {}) if profile.get("period") else {})
    words = [
        strings[measure.get(key, 0)] for measure in measures for key in ("type_strindex", "unit_strindex")
    ]
    known = {
        "samples:count:cpu:nanoseconds": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
        "off_cpu:nanoseconds::": "off_cpu:off_cpu:nanoseconds::",
    }
    return known.get(":".join(words), ":".join([words[2], *words]))


def _otlp(requests: list[Request]) -> list[Upload]:
    python = interpreters.CACHE / "otlp/bin/python"
    if not python.exists():
        interpreters.missing("opentelemetry-proto is not installed: run tests/env/provision conda")
    for request in requests:
        assert request.headers["Content-Type"] == "application/x-protobuf"
        assert request.headers["Content-Encoding"] == "gzip"
    lines = "".join(gzip.decompress(request.body).hex() + "\n" for request in requests)
    uploads = []
    for line in subprocess.check_output([python, "-c", _OTLP_TO_JSON], input=lines, text=True).splitlines():
        message = json.loads(line)
        tables = message["dictionary"]
        [link] = tables.pop("link_table")
        assert [base64.b64decode(link[key]) for key in ("trace_id", "span_id")] == [bytes(16), bytes(8)]
        assert len(tables) == 6 and not any(table[0] for table in tables.values())
        for resource in message["resource_profiles"]:
            labels = {
                pair["key"]: [*pair["value"].values()][0] for pair in resource["resource"]["attributes"]
            }
            [profile] = resource["scope_profiles"][0]["profiles"]
            labels["__name__"] = tables["string_table"][profile["sample_type"]["type_strindex"]]
            stacks: Counter[tuple[str, ...]] = Counter()
            for sample in profile["samples"]:
                [value] = sample["values"]
                stacks[_otlp_stack(tables, sample["stack_index"])] += int(value)
            threads = frozenset(tuple(sample.get("attribute_indices", ())) for sample in profile["samples"])
            start = int(profile["time_unix_nano"]) // 10**6
            kind = _otlp_type(tables["string_table"], profile)
            uploads.append(Upload(profile["profile_id"], labels, stacks, kind, start, threads - {()}))
    return uploads
