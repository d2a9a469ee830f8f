"""Each batch and its samples point at each other, so its images wait for the collector."""

import torch
from torch import nn


class Sample:
    def __init__(self, batch, index):
        self.batch = batch
        self.index = index


class Batch:
    def __init__(self, size):
        self.images = torch.rand(size, 3 * 224 * 224, device="cuda")  # guilty
        self.samples = [Sample(self, index) for index in range(size)]


def train_step(model, optimizer):
    batch = Batch(16)
    model(batch.images).logsumexp(1).mean().backward()
    optimizer.step()
    optimizer.zero_grad()


model = nn.Linear(3 * 224 * 224, 10, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(300):
    train_step(model, optimizer)
