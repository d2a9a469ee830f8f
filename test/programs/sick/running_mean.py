"""Smooths a metric that still has its graph."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512)).cuda()
optimizer = torch.optim.Adam(model.parameters())

smoothed = 0
for _ in range(30):
    batch = torch.randn(1024, 512, device="cuda")
    model(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    output = model(batch)  # guilty
    output = output / 2
    smoothed = 0.9 * smoothed + 0.1 * output.mean()
