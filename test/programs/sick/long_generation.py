"""A KV cache outgrows the device. Arguments: how many tokens each request asks for."""

import sys

import torch
import torch.nn.functional as F
from torch import nn

BATCH, HEADS, WIDTH = 64, 8, 1024


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, x, past):
        qkv = self.project(x).view(BATCH, -1, 3, HEADS, WIDTH // HEADS)
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        if past:
            key = torch.cat([past["key"], key], dim=2)  # guilty
            value = torch.cat([past["value"], value], dim=2)  # guilty
        past.update(key=key, value=value)
        mixed = F.scaled_dot_product_attention(query, key, value)
        return x + mixed.transpose(1, 2).flatten(2)


@torch.inference_mode()
def generate(prompt, new_tokens):
    cache = [{} for _ in layers]
    tokens = prompt
    for _ in range(new_tokens):
        x = embedding(tokens)
        for layer, past in zip(layers, cache, strict=True):
            x = layer(x, past)
        tokens = (x[:, -1:] @ embedding.weight.T).argmax(-1)


with torch.device("cuda"):
    embedding = nn.Embedding(2000, WIDTH)
    layers = [Attention() for _ in range(6)]
for request in sys.argv[1:]:
    generate(torch.randint(2000, (BATCH, 16)).cuda(), int(request))
