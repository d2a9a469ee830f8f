"""One side of a benchmark: a PyTorch process that does what each line of its input asks."""

import json
import sys
import time

import torch


def allocate_at_depth(depth: int, pairs: int) -> dict[str, float]:
    """Nanoseconds for each allocation and free: this thread's, and those of all the others."""
    if depth > 2:
        return allocate_at_depth(depth - 1, pairs)
    empty, device = torch.empty, torch.device("cuda")
    process_start, thread_start = time.process_time_ns(), time.thread_time_ns()
    start = time.perf_counter_ns()
    for _ in range(pairs):
        empty(256, device=device)
    elapsed = time.perf_counter_ns() - start
    others = time.process_time_ns() - process_start - (time.thread_time_ns() - thread_start)
    return {"ns": elapsed / pairs, "other_threads_ns": others / pairs}


def train_transformer(events: int) -> dict[str, float]:
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    steps = 0
    while 2 * torch.cuda.memory_stats()["allocation.all.allocated"] < events:
        for _ in range(20):
            model(torch.randn(8, 128, 256, device="cuda")).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        steps += 20
    return {"steps": steps}


def record_history() -> dict[str, float]:
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=1_000_000)
    return {}


for line in sys.stdin:
    name, *arguments = json.loads(line)
    print(json.dumps(globals()[name](*arguments)), flush=True)
