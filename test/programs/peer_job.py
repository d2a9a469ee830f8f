"""A job under the Python package's trackers, which leaves one file of each kind that it writes.

usage: peer_job.py FOLDER. It prints PyTorch's own figures as JSON.
"""

import json
import sys
import time
from pathlib import Path

import torch
from stormlog.cpu_profiler import CPUMemoryTracker
from stormlog.diagnose import run_diagnose
from stormlog.telemetry_sink import TelemetrySinkConfig
from stormlog.tracker import MemoryTracker

MIB = 1 << 20
folder = Path(sys.argv[1])
folder.mkdir()


def mebibytes(count):
    return torch.empty(count * MIB, dtype=torch.uint8, device="cuda")


def await_sample(tracker):
    """The first sample to be logged may have been taken before this call; the second was not."""

    def count():
        return sum(event.event_type == "sample" for event in list(tracker.events))

    wanted = count() + 2
    while count() < wanted:
        time.sleep(0.002)


def track(name, work, **options):
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    tracker = MemoryTracker(device=0, sampling_interval=0.01, **options)
    tracker.start_tracking()
    kept = work(tracker)
    await_sample(tracker)
    tracker.stop_tracking()
    tracker.export_events(str(folder / f"{name}.json"), "json")
    tracker.export_events(str(folder / f"{name}.csv"), "csv")
    figures[name] = {
        "peak_bytes": torch.cuda.max_memory_allocated(),
        "live_bytes": torch.cuda.memory_allocated(),
        "reserved_bytes": torch.cuda.memory_reserved(),
        "peak_reserved_bytes": torch.cuda.max_memory_reserved(),
    }
    del kept


def train(tracker, leak_mebibytes):
    kept = [mebibytes(100)]
    for _ in range(24):
        with tracker.phase('forward, "é"'):
            activations = mebibytes(60)
            await_sample(tracker)
            del activations
        kept.append(mebibytes(leak_mebibytes))
        await_sample(tracker)
    return kept


def hoard(tracker):
    kept = mebibytes(50)
    spike = mebibytes(800)
    await_sample(tracker)
    del spike
    for _ in range(20):
        await_sample(tracker)
    return kept


def fail(tracker):
    kept = mebibytes(700)
    await_sample(tracker)
    try:
        with tracker.capture_oom():
            mebibytes(600)
    except torch.OutOfMemoryError:
        pass
    return kept


figures = {}
torch.cuda.init()
sink = TelemetrySinkConfig(
    root_dir=folder / "sink", rollover_max_bytes=50_000, retention_max_files=99
)
track("leak", lambda tracker: train(tracker, 12), telemetry_sink_config=sink)
for rank in range(2):
    identity = {"job_id": "job-7", "rank": rank, "local_rank": rank, "world_size": 2}
    track(f"rank{rank}", lambda tracker, rank=rank: train(tracker, 12 * rank), **identity)
track("gap", hoard)
track("oom", fail, enable_oom_flight_recorder=True, oom_dump_dir=str(folder / "dumps"))

host = CPUMemoryTracker(sampling_interval=0.01)
host.start_tracking()
await_sample(host)
host.stop_tracking()
host.export_events(str(folder / "cpu.csv"), "csv")

held = mebibytes(30)
run_diagnose(
    output=str(folder / "diagnose"), device=0, duration=0.3, interval=0.02, command_line=""
)
print(json.dumps(figures))
