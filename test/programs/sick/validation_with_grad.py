"""Calls model.eval() and takes it for no_grad(), so validation keeps every activation."""

import torch
from torch import nn

WIDTH = 512


def train_epoch(model, optimizer):
    model.train()
    for _ in range(12):
        x = torch.randn(1024, WIDTH, device="cuda")
        loss = nn.functional.mse_loss(model(x), x)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def validate(model):
    model.eval()
    total = 0.0
    for _ in range(4):
        x = torch.randn(8192, WIDTH, device="cuda")
        output = model(x)  # guilty
        total += nn.functional.mse_loss(output, x).item()
    return total / 4


if __name__ == "__main__":
    layers = [layer for _ in range(10) for layer in (nn.Linear(WIDTH, WIDTH), nn.GELU())]
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for epoch in range(3):
        train_epoch(model, optimizer)
        print(epoch, validate(model))
