"""Fills a 256 MiB device with tensors, and prints PyTorch's own counters."""

import json

import torch

MIB = 1 << 20


def tensor(size_bytes):
    return torch.empty(size_bytes, dtype=torch.uint8, device="cuda")


tensor(150 * MIB)
kept = [tensor(200 * MIB), tensor(1000)]  # refused until the cache is emptied
try:
    tensor(100 * MIB)
except torch.OutOfMemoryError:
    print(json.dumps(torch.cuda.memory_stats()))
