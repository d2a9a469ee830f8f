"""Denoises for many steps, for several prompts, and keeps each result on the host."""

import torch
from torch import nn

denoiser = nn.Sequential(nn.Linear(2048, 4096), nn.SiLU(), nn.Linear(4096, 2048)).cuda()


@torch.no_grad()
def sample():
    latents = torch.randn(256, 2048, device="cuda")
    for step in range(50):
        noise = denoiser(latents)
        latents = latents - noise / (step + 1)
    return latents[0, :16].cpu()


pictures = [sample() for _ in range(5)]
