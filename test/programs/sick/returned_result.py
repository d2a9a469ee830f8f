"""Only the caller of a function shows that its result is kept."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
probe = torch.randn(1024, 512, device="cuda")


def evaluate():
    output = model(probe)
    return output.square().mean()


history = []
for _ in range(30):
    model(torch.randn(256, 512, device="cuda")).mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    history.append(evaluate())  # guilty
