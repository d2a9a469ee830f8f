"""Recomputes each block's activations during backward. Argument: `reentrant` for the old way."""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

reentrant = "reentrant" in sys.argv
stem = nn.Linear(64, 256).cuda()
blocks = nn.ModuleList(
    nn.Sequential(nn.LayerNorm(256), nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256))
    for _ in range(6)
).cuda()
optimizer = torch.optim.AdamW([*stem.parameters(), *blocks.parameters()])

for _ in range(20):
    x = stem(torch.randn(8192, 64, device="cuda"))
    for block in blocks:
        x = x + checkpoint(block, x, use_reentrant=reentrant)
    x.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
