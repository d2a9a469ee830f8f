"""Keeps a probe loss from every step, and with it that loss's graph. Argument: the steps."""

import sys

import torch
import torch.nn.functional as F
from torch import nn


def evaluate(model, batch):
    inputs, labels = batch
    return F.cross_entropy(model(inputs), labels)


def make_batch(size):
    return torch.randn(size, 512, device="cuda"), torch.randint(10, (size,), device="cuda")


def main(steps):
    model = nn.Sequential(
        nn.Linear(512, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10)
    ).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    probe = make_batch(1024)
    history = []
    for step in range(1, steps + 1):
        print("step", step)
        loss = evaluate(model, make_batch(256))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(evaluate(model, probe))  # guilty


main(int(sys.argv[1]))
