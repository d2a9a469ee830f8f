"""Compares a recording with the counters that workloads.py printed. Needs no pytest."""

import json

from harness import PROGRAMS

WORKLOADS = PROGRAMS / "workloads.py"
ANYWHERE = ["gpt2", "churn", "threads", "devices", "empty_cache", "record_stream", "graph", "oom"]


def counters(process, device, names, allocator="pytorch"):
    for pool in process["pools"]:
        if (pool["allocator"], pool["device"]) == (allocator, f"cuda:{device}"):
            return {name: pool[name] for name in names}
    return dict.fromkeys(names, 0)


def main_process(report):
    (process,) = [process for process in report["processes"] if process["role"] != "worker"]
    return process


def comparisons(work, output):
    """Yields (label, recorded, PyTorch's own) for each workload and device, and for the end."""
    moments = [json.loads(line) for line in output.splitlines() if line.startswith('{"name"')]
    assert moments, "the workloads printed nothing"
    readings = [(m, ["--at", f"{m['time']:.6f}"]) for m in moments if m["name"] != "kill"]
    for moment, options in [*readings, (moments[-1], [])]:
        process = main_process(work.analyze("--top", "0", *options))
        for device, expected in enumerate(moment["devices"]):
            label = f"{moment['name'] if options else 'the end'} on cuda:{device}"
            yield label, counters(process, device, expected), expected
