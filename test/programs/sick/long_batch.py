"""One batch is padded to a very long document, and the vocabulary is large."""

import random

import torch
import torch.nn.functional as F
from torch import nn

VOCABULARY = 50_000


class LanguageModel(nn.Module):
    def __init__(self, width=128):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, width)
        self.body = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.LayerNorm(width))
        self.head = nn.Linear(width, VOCABULARY, bias=False)

    def forward(self, tokens, labels):
        hidden = self.body(self.embed(tokens)).flatten(0, 1)
        return F.cross_entropy(self.head(hidden), labels.flatten())  # guilty


def batches():
    chance = random.Random(0)
    for index in range(40):
        length = 700 if index == 27 else chance.randint(48, 80)
        yield torch.randint(VOCABULARY, (4, length + 1))


with torch.device("cuda"):
    model = LanguageModel()
optimizer = torch.optim.AdamW(model.parameters())
for tokens in batches():
    tokens = tokens.cuda()
    model(tokens[:, :-1], tokens[:, 1:]).backward()
    optimizer.step()
    optimizer.zero_grad()
