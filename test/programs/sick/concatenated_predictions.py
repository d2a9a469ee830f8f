"""Joins all predictions on the device: one block that keeps growing. Argument: the batches."""

import sys

import torch
from torch import nn


class Evaluator:
    def __init__(self, model):
        self.model = model.eval()
        self.logits = None

    @torch.no_grad()
    def update(self, tokens):
        logits = self.model(tokens)
        if self.logits is None:
            self.logits = logits
        else:
            self.logits = torch.cat([self.logits, logits])  # guilty


model = nn.Sequential(nn.Embedding(4000, 128), nn.LayerNorm(128), nn.Linear(128, 4000))
evaluator = Evaluator(model.cuda())
for _ in range(int(sys.argv[1])):
    evaluator.update(torch.randint(4000, (4, 64)).cuda())
print(evaluator.logits.shape)
