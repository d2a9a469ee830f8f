"""Keeps each loss after backward() has freed its graph: one tiny block a step."""

import torch
from torch import nn

net = nn.Sequential(nn.Linear(64, 256), nn.Tanh(), nn.Linear(256, 4)).cuda()
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
losses = []

for _epoch in range(3):
    for _ in range(100):
        x, y = torch.randn(128, 64).cuda(), torch.randint(4, (128,)).cuda()
        optimizer.zero_grad()
        scores = net(x)
        loss = criterion(scores, y)  # guilty
        loss.backward()
        optimizer.step()
        losses.append(loss)
print(len(losses), "losses")
