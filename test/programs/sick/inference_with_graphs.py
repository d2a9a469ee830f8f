"""Collects a custom model's small outputs with autograd on, and so all its activations."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(256, 2048), nn.Linear(2048, 2048)
        self.head = nn.Linear(2048, 2)

    def forward(self, x):
        x = self.first(x).relu()
        x = self.second(x).tanh()
        return self.head(x)


net = Net().cuda().eval()
scores = []
for _ in range(300):
    images = torch.rand(512, 256, device="cuda")
    scores.append(net(images))  # guilty
