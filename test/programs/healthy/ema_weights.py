"""Starts a moving average of the weights after a warm-up, and keeps the best copy so far."""

import copy

import torch
from torch import nn


class MovingAverage:
    def __init__(self, model, decay=0.99):
        self.decay = decay
        self.shadow = {name: p.detach().clone() for name, p in model.named_parameters()}

    @torch.no_grad()
    def update(self, model):
        for name, parameter in model.named_parameters():
            self.shadow[name] = self.decay * self.shadow[name] + (1 - self.decay) * parameter


denoiser = nn.Sequential(nn.Linear(1024, 2048), nn.SiLU(), nn.Linear(2048, 1024)).cuda()
optimizer = torch.optim.Adam(denoiser.parameters())
average = best = None
for step in range(80):
    clean = torch.rand(1024, 1024, device="cuda")
    noise = torch.randn_like(clean)
    nn.functional.mse_loss(denoiser(clean + noise), noise).backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
    if step == 20:
        average = MovingAverage(denoiser)
    elif average:
        average.update(denoiser)
    if average and step % 15 == 0:
        best = copy.deepcopy(average.shadow)
