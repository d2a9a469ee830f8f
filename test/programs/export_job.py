"""Trains for a few steps, and keeps what PyTorch itself says of its memory in truth.pickle."""

import pickle
import time
from pathlib import Path

import torch

STEPS = 8
MIB = 1 << 20


def counters():
    stats = torch.cuda.memory_stats()
    return {
        "peak": stats["allocated_bytes.all.peak"],
        "peak_requested": stats["requested_bytes.all.peak"],
        "peak_reserved": stats["reserved_bytes.all.peak"],
        "live": stats["allocated_bytes.all.current"],
    }


def take_snapshot():
    snapshot = torch.cuda.memory._snapshot()
    time.sleep(0.02)
    snapshot["time"] = time.time()
    time.sleep(0.02)
    return snapshot


torch.cuda.memory._record_memory_history(stacks="python")
model = torch.nn.Sequential(torch.nn.Linear(300, 900), torch.nn.ReLU(), torch.nn.Linear(900, 7))
optimizer = torch.optim.AdamW(model.cuda().parameters())
truth = {"steps": {}}
for step in range(1, STEPS + 1):
    torch.cuda.reset_peak_memory_stats()
    batch = torch.empty({3: 3000, 6: 1500}.get(step, 100), 300, device="cuda")
    model(batch).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    del batch
    truth["steps"][step] = counters()

side = torch.cuda.Stream()
with torch.cuda.stream(side):
    on_side = torch.empty(3 * MIB + 1, dtype=torch.uint8, device="cuda")
waiting = torch.empty(5000, dtype=torch.uint8, device="cuda")
waiting.record_stream(side)
del waiting
truth["middle"] = take_snapshot()
torch.cuda.empty_cache()
try:
    torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError:
    truth["end"] = take_snapshot()
truth["live"] = counters()["live"]
Path("truth.pickle").write_bytes(pickle.dumps(truth))
