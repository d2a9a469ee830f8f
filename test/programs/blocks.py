"""Mixes streams, deferred frees and a graph, and prints PyTorch's snapshot of it all."""

import json
import os
import random

import torch

torch.cuda.memory._record_memory_history(stacks="python")
chance = random.Random(1)
streams = [torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()]
live = []
for step in range(600):
    with torch.cuda.stream(chance.choice(streams)):
        live.append(torch.empty(int(2 ** chance.uniform(0, 24)), dtype=torch.uint8, device="cuda"))
    if chance.random() < 0.2:
        live[-1].record_stream(chance.choice(streams))
    if len(live) > 30:
        live.pop(chance.randrange(len(live)))
    if step % 200 == 0:
        torch.cuda.empty_cache()

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):  # which calls empty_cache too
    captured = torch.empty(3 << 20, device="cuda") + 1
try:
    torch.empty(1 << 40, device="cuda")
except torch.cuda.OutOfMemoryError:
    print(json.dumps(torch.cuda.memory._snapshot(), default=str), flush=True)
os._exit(0)
