"""Trains steadily with almost none of the device to spare."""

import torch
from torch import nn


def build(depth, width):
    layers = []
    for _ in range(depth):
        layers += [nn.Linear(width, width, bias=False, device="cuda"), nn.ReLU()]
    return nn.Sequential(*layers)


model = build(depth=12, width=2048)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for _ in range(25):
    optimizer.zero_grad()
    model(torch.randn(4096, 2048, device="cuda")).sum().backward()
    optimizer.step()
