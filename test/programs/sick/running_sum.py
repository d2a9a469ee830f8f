"""Adds a metric that still has its graph to a running total."""

import torch
from torch import nn

device = torch.device("cuda")
encoder = nn.Sequential(nn.Linear(784, 400), nn.ReLU(), nn.Linear(400, 32)).to(device)
decoder = nn.Sequential(nn.Linear(32, 400), nn.ReLU(), nn.Linear(400, 784)).to(device)
optimizer = torch.optim.RMSprop([*encoder.parameters(), *decoder.parameters()], lr=1e-3)

total_error = 0
for _ in range(400):
    images = torch.rand(2048, 784, device=device)
    output = decoder(encoder(images))
    loss = nn.functional.binary_cross_entropy_with_logits(output, images)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    total_error += (output.sigmoid() - images).abs().mean()  # guilty
print(total_error.item() / 400)
