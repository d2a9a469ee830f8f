"""Computes a frozen backbone's features in the first epoch, and reuses them in the others."""

import torch
from torch import nn

backbone = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU()).cuda().requires_grad_(False)
probe = nn.Linear(2048, 20).cuda()
optimizer = torch.optim.SGD(probe.parameters(), lr=0.1)
features = {}

for _epoch in range(4):
    for index in range(40):
        if index not in features:
            features[index] = backbone(torch.randn(512, 1024, device="cuda"))
        labels = torch.randint(20, (512,), device="cuda")
        nn.functional.cross_entropy(probe(features[index]), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
