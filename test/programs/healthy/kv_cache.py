"""Decodes with a KV cache that grows and is released. Arguments: the tokens of each request."""

import sys

import torch
from torch import nn


class Decoder(nn.Module):
    def __init__(self, depth=4, width=512, vocabulary=1000):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, width)
        self.layers = nn.ModuleList(nn.Linear(width, 3 * width) for _ in range(depth))
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens, past=None):
        x = self.embed(tokens)
        present = []
        for index, layer in enumerate(self.layers):
            q, k, v = layer(x).chunk(3, dim=-1)
            if past is not None:
                k, v = torch.cat((past[index][0], k), 1), torch.cat((past[index][1], v), 1)
            present.append((k, v))
            x = x + torch.softmax(q @ k.mT, -1) @ v
        return self.head(x[:, -1:]), present


@torch.no_grad()
def complete(model, prompt, count):
    pieces, past = [prompt], None
    for _ in range(count):
        logits, past = model(pieces[-1], past)
        pieces.append(logits.argmax(-1))
    return torch.cat(pieces, 1).cpu()


model = Decoder().cuda().eval()
for count in sys.argv[1:]:
    print(complete(model, torch.randint(1000, (32, 10)).cuda(), int(count)).shape)
