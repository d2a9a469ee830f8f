"""The first forward pass, written as a plain loop over layers, does not fit."""

import torch
from torch import nn

layers = nn.ModuleList(nn.Linear(512, 512, device="cuda") for _ in range(80))
x = torch.randn(16384, 512, device="cuda")
for layer in layers:
    hidden = layer(x)
    x = hidden.tanh()  # guilty
x.mean().backward()
