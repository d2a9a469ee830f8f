"""A hook left over from debugging keeps activations. The list of losses leaks too, harmlessly."""

from collections import defaultdict

import torch
from torch import nn

activations = defaultdict(list)


def watch(name):
    def hook(module, inputs, output):
        activations[name].append(output.detach().clone())  # guilty

    return hook


model = nn.Sequential(
    nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 1)
).cuda()
for name, module in model.named_modules():
    if isinstance(module, nn.ReLU):
        module.register_forward_hook(watch(name))

optimizer = torch.optim.Adam(model.parameters())
losses = []
for _ in range(70):
    loss = model(torch.randn(512, 256, device="cuda")).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.detach())
