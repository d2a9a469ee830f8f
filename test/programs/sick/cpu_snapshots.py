"""Trains on the CPU, and keeps a copy of the weights from every step."""

import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(16, 512)
y = x[:, :1].sin()
model = nn.Sequential(nn.Linear(512, 1024), nn.Tanh(), nn.Linear(1024, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

trajectory = []
for _ in range(60):
    loss = nn.functional.mse_loss(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    trajectory.append(nn.utils.parameters_to_vector(model.parameters()).detach())  # guilty
print(f"final loss {loss.item():.4f}")
