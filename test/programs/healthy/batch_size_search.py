"""Halves the batch until it fits, meeting OOMs on purpose, and then trains."""

import gc

import torch
from torch import nn

model = nn.Sequential(*(m for _ in range(6) for m in (nn.Linear(1024, 1024), nn.ReLU()))).cuda()
optimizer = torch.optim.AdamW(model.parameters())


def train_step(batch_size):
    optimizer.zero_grad()
    model(torch.randn(batch_size, 64, 1024, device="cuda")).mean().backward()
    optimizer.step()


def fits(batch_size):
    try:
        train_step(batch_size)
    except torch.OutOfMemoryError:
        return False
    return True


batch_size = 4096
while not fits(batch_size):
    batch_size //= 2
    gc.collect()
    torch.cuda.empty_cache()
print("batch size", batch_size)
for _ in range(30):
    train_step(batch_size)
