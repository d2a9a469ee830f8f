"""One side of a benchmark: a process that does what each line of its input asks."""

import ctypes
import functools
import json
import os
import pickle
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import steps

kept: list[object] = []
drain_marks_ns = [0]


def timed(work: Callable[[], None], count: int) -> dict[str, float]:
    """Nanoseconds for each of `count` things that `work` does, and on stormlog's threads."""
    start = time.perf_counter_ns()
    work()
    elapsed = time.perf_counter_ns() - start
    drain_marks_ns.append(drain_ns())  # the drain also works between two requests
    return {"ns": elapsed / count, "drain_ns": (drain_marks_ns[-1] - drain_marks_ns[-2]) / count}


def drain_ns() -> int:
    total = 0
    for task in os.scandir("/proc/self/task"):
        try:
            with open(f"{task.path}/comm") as name, open(f"{task.path}/schedstat") as times:
                total += int(times.read().split()[0]) * name.read().startswith("stormlog")
        except FileNotFoundError:
            pass
    return total


def allocate_at_depth(depth: int, pairs: int) -> dict[str, float]:
    import torch

    def allocate() -> None:
        empty, device = torch.empty, torch.device("cuda")
        for _ in range(pairs):
            empty(256, device=device)

    # The module, `timed` and `allocate` are frames too.
    return allocate_at_depth(depth - 1, pairs) if depth > 4 else timed(allocate, pairs)


@functools.cache
def step_of(model: str) -> Callable[[], None]:
    step: Callable[[], None] = getattr(steps, model)()
    return step


def train(model: str, count: int) -> dict[str, float]:
    step = step_of(model)

    def run() -> None:
        for _ in range(count):
            step()

    return timed(run, count)


def counted(library: str, request: str, *arguments: object) -> dict[str, float]:
    """Under callgrind, with counter.c."""
    counter = ctypes.CDLL(library)
    counter.counter_start()
    globals()[request](*arguments)
    counter.counter_stop()
    return {}


def record_history(stacks: str) -> dict[str, float]:
    import torch

    torch.cuda.memory._record_memory_history(stacks=stacks, max_entries=1_000_000)
    return {}


def start_peer(name: str, directory: str) -> dict[str, float]:
    peer: Any
    if name == "memray":
        import memray

        peer = memray.Tracker(f"{directory}/memray.bin")
        peer.__enter__()
    elif name == "torch.profiler":
        import torch

        peer = torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True, with_stack=True
        )
        peer.start()
    else:
        from stormlog.cpu_profiler import CPUMemoryTracker

        peer = CPUMemoryTracker()
        peer.start_tracking()
    kept.append(peer)
    return {}


def resident() -> dict[str, float]:
    with open("/proc/self/statm") as file:
        return {"bytes": int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")}


def dump_snapshot(path: str) -> dict[str, float]:
    import torch

    torch.cuda.memory._dump_snapshot(path)
    return {}


def attribute_snapshot(path: str) -> dict[str, float]:
    """What a user must do to learn from PyTorch's snapshot which lines own the peak."""
    start = time.perf_counter_ns()
    with open(path, "rb") as file:
        trace = pickle.load(file)["device_traces"][0]
    live_bytes = peak_bytes = peak_index = 0
    for index, entry in enumerate(trace):
        live_bytes += entry["size"] * {"alloc": 1, "free_completed": -1}.get(entry["action"], 0)
        if live_bytes > peak_bytes:
            peak_bytes, peak_index = live_bytes, index
    live = {}
    for entry in trace[: peak_index + 1]:
        if entry["action"] == "alloc":
            live[entry["addr"]] = entry
        elif entry["action"] == "free_completed":
            live.pop(entry["addr"], None)
    owners: Counter[object] = Counter()
    for entry in live.values():
        owners[tuple((frame["filename"], frame["line"]) for frame in entry["frames"][:1])] += entry[
            "size"
        ]
    return {"ns": time.perf_counter_ns() - start, "entries": len(trace)}


# glibc's locks and malloc are cheaper until a process has a second thread. A real job has those of
# NVIDIA's driver or of OpenMP, and the plain subject would have none.
threading.Thread(target=threading.Event().wait, daemon=True).start()
answers, sys.stdout = sys.stdout, sys.stderr  # peers print
for line in sys.stdin:
    request, *arguments = json.loads(line)
    print(json.dumps(globals()[request](*arguments)), file=answers, flush=True)
os._exit(0)  # a peer that is still on would spend minutes on its output
