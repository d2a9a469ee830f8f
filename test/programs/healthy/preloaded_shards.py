"""Loads a data set onto the device, piece by piece, and then only reads it."""

import torch
from torch import nn

shards = []
for _ in range(30):
    raw = torch.randn(2048, 512)
    shards.append(raw.cuda())
scorer = nn.Linear(512, 4096).cuda()
with torch.no_grad():
    for shard in shards:
        scores = scorer(shard)
        scores.softmax(1).amax().item()
