"""An optimizer that never allocates, and batches of very different sizes."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(300, 900), nn.ReLU(), nn.Linear(900, 7)).cuda()
optimizer = torch.optim.SGD(model.parameters())
for rows in (100, 100, 3000, 100, 100, 1500, 100, 100):
    model(torch.randn(rows, 300, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
