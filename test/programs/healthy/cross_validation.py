"""Trains a fresh model on the CPU for each fold, and keeps only its score."""

import torch
from torch import nn

torch.manual_seed(0)
points = torch.randn(400, 20)
classes = (points[:, 0] * points[:, 1] > 0).long()


def accuracy_on(held_out):
    model = nn.Sequential(nn.Linear(20, 128), nn.ReLU(), nn.Linear(128, 2))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(40):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(points[~held_out]), classes[~held_out]).backward()
        optimizer.step()
    with torch.no_grad():
        return (model(points[held_out]).argmax(1) == classes[held_out]).float().mean().item()


print([accuracy_on(torch.arange(400) % 4 == fold) for fold in range(4)])
