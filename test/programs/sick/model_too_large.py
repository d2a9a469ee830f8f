"""The weights alone do not fit. They arrive layer by layer, which is no leak."""

from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Config:
    layers: int = 48
    width: int = 2048


class Layer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.norm = nn.LayerNorm(config.width)
        self.attention = nn.Linear(config.width, 3 * config.width)
        self.up = nn.Linear(config.width, 4 * config.width)  # guilty
        self.down = nn.Linear(4 * config.width, config.width)  # guilty


config = Config()
with torch.device("cuda"):
    model = nn.ModuleList(Layer(config) for _ in range(config.layers))
print(sum(parameter.numel() for parameter in model.parameters()), "parameters")
