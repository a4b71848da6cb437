"""Reads a trace by Perfetto's published schema. Prints each thread's time in each stack, as folded text."""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent


def check_known(message):
    assert not len(UnknownFieldSet(message)), message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                check_known(inner)


trace = Trace.FromString(Path(sys.argv[1]).read_bytes())
check_known(trace)
names, threads, since, stacks, totals = {}, {}, {}, defaultdict(list), Counter()
for packet in trace.packet:
    names.update({name.iid: name.name for name in packet.interned_data.event_names})
    if packet.track_descriptor.HasField("thread"):
        thread = packet.track_descriptor.thread
        threads[packet.track_descriptor.uuid] = f"[thread {thread.tid} {thread.thread_name}]"
    elif packet.track_descriptor.name:
        threads[packet.track_descriptor.uuid] = f"[{packet.track_descriptor.name}]"
    if not packet.HasField("track_event"):
        continue
    event, track = packet.track_event, packet.track_event.track_uuid
    assert packet.timestamp >= since.get(track, 0)
    if stacks[track]:
        totals[(threads[track], *stacks[track])] += packet.timestamp - since[track]
    since[track] = packet.timestamp
    if event.type == TrackEvent.TYPE_SLICE_BEGIN:
        stacks[track].append(names[event.name_iid])
    else:
        assert event.type == TrackEvent.TYPE_SLICE_END
        stacks[track].pop()
assert not any(stacks.values())
for stack, nanoseconds in totals.items():
    if nanoseconds:
        print(";".join(stack), nanoseconds)
