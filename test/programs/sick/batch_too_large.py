"""The activations of one batch do not fit, whatever the allocator's settings."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        return x + self.mlp(self.norm(x))  # guilty


model = nn.Sequential(*(Block(256) for _ in range(16))).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(10):
    model(torch.randn(32, 512, 256, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
