"""Captures a CUDA graph for each batch size, without sharing a pool between them."""

import random

import torch
from torch import nn


class GraphRunner:
    def __init__(self, model, batch_size):
        self.input = torch.zeros(batch_size, 128, 256, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        model(self.input)
        with torch.cuda.graph(self.graph):
            self.output = model(self.input)  # guilty

    def __call__(self, x):
        self.input[: len(x)].copy_(x)
        self.graph.replay()
        return self.output[: len(x)].clone()


torch.set_grad_enabled(False)
random.seed(0)
model = nn.Sequential(nn.Linear(256, 4096), nn.GELU(), nn.Linear(4096, 16)).cuda().eval()
runners = {size: GraphRunner(model, size) for size in range(64, 0, -8)}
for _ in range(60):
    size = random.randint(1, 64)
    runner = runners[min(captured for captured in runners if captured >= size)]
    runner(torch.randn(size, 128, 256, device="cuda"))
