"""Reads an export as the program that it is meant for does, and prints what it saw as JSON.

usage: consume.py perfetto|table|telemetry FILE...
"""

import json
import sys


def perfetto(path):
    """With Perfetto's published schema. Gives each group's tracks, and their events."""
    from google.protobuf.json_format import MessageToDict
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (
        CounterDescriptor,
        Trace,
        TrackEvent,
    )

    with open(path, "rb") as file:
        trace = Trace.FromString(file.read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "it has fields that the schema lacks"
    groups, tracks, counters = {}, {}, set()
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in tracks
            if track.parent_uuid:
                tracks[track.uuid] = tracks[track.parent_uuid][track.name] = []
            else:
                tracks[track.uuid] = groups[track.name] = {}
            if track.counter.unit == CounterDescriptor.UNIT_SIZE_BYTES:
                counters.add(track.uuid)
            continue
        event = packet.track_event
        assert (event.type == TrackEvent.TYPE_COUNTER) == (event.track_uuid in counters)
        seen = MessageToDict(event) | {"time": packet.timestamp, "value": event.counter_value}
        tracks[event.track_uuid].append(seen)
    return groups


def table(path):
    import duckdb
    import pandas as pd

    is_csv = path.endswith(".csv")
    frame = pd.read_csv(path) if is_csv else pd.read_json(path, lines=True)
    rows = (duckdb.read_csv if is_csv else duckdb.read_json)(path, sample_size=-1)
    tensors = frame[(frame.allocator == "pytorch") & (frame.device == "cuda:0")]
    on_device = rows.filter("allocator = 'pytorch' and device = 'cuda:0'")
    return {
        "rows": [len(frame), len(rows)],
        "peaks": [tensors.live_bytes.max().item(), on_device.max("live_bytes").fetchall()[0][0]],
        "steps": sorted(set(frame.get("step", []))),
    }


def telemetry(path):
    from stormlog.telemetry import load_telemetry_events, validate_telemetry_record

    with open(path) as file:
        for record in json.load(file):
            validate_telemetry_record(record)
    return [
        {"rank": event.rank, "live": event.allocator_allocated_bytes}
        for event in load_telemetry_events(path, permissive_legacy=False)
    ]


print(json.dumps([globals()[sys.argv[1]](path) for path in sys.argv[2:]]))
