"""Estimates the loss before training, with autograd on, and keeps each batch's."""

import torch
from torch import nn

model = nn.Sequential(*(nn.Sequential(nn.Linear(512, 512), nn.ReLU()) for _ in range(8))).cuda()

losses = torch.zeros(100)
for index in range(100):
    losses[index] = model(torch.randn(4096, 512, device="cuda")).mean()  # guilty
model(torch.randn(4096, 512, device="cuda")).mean().backward()
