"""Whitens the data on a side stream, whose cache the training loop can never use."""

import torch
from torch import nn


def feature_scale():
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        squares = torch.randn(160_000, 1024, device="cuda").square()  # guilty
        scale = squares[:1024].mean(0).rsqrt()
    stream.synchronize()
    return scale


scale = feature_scale()
model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 1)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(40):
    features = torch.randn(8192, 1024, device="cuda") * scale
    model(features).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
