"""Empties the cache after every step, so every step goes back to cudaMalloc."""

import torch
from torch import nn

model = nn.Sequential(
    nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 100)
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

for _ in range(80):
    inputs = torch.randn(4096, 512, device="cuda")
    labels = torch.randint(100, (4096,), device="cuda")
    loss = nn.functional.cross_entropy(model(inputs), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    del inputs, labels, loss
    torch.cuda.empty_cache()
