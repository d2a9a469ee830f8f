"""Retries with half the batch, which would fit, while the traceback holds the first attempt."""

import torch
from torch import nn

layers = nn.ModuleList(nn.Linear(1024, 1024, device="cuda") for _ in range(12))
optimizer = torch.optim.SGD(layers.parameters(), lr=0.01)


def forward_and_backward(x):
    for layer in layers:
        x = torch.tanh(layer(x))  # guilty
    x.mean().backward()


for rows in [4096] * 8 + [20480] + [4096] * 8:
    batch = torch.randn(rows, 1024, device="cuda")
    try:
        forward_and_backward(batch)
    except torch.OutOfMemoryError:
        print("out of memory, splitting the batch")
        torch.cuda.empty_cache()
        for half in batch.chunk(2):
            forward_and_backward(half)
    optimizer.step()
    optimizer.zero_grad()
