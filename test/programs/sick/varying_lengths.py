"""Clips get longer over a curriculum, and leave behind cached segments too small to reuse."""

import random

import torch
from torch import nn

random.seed(3)


class FrameClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.expand = nn.Linear(80, 2048)
        self.classify = nn.Linear(2048, 32)

    def forward(self, frames):
        hidden = self.expand(frames).relu()  # guilty
        return self.classify(hidden)


model = FrameClassifier().cuda()
optimizer = torch.optim.Adam(model.parameters())
for step in range(80):
    length = random.randint(500, 560) + 3 * step
    frames = torch.randn(16, length, 80, device="cuda")
    model(frames).log_softmax(-1).mean().backward()
    optimizer.step()
    optimizer.zero_grad()
