"""Accumulates gradients over four batches, and keeps probabilities for a metric never reset."""

import torch
from torch import nn

ACCUMULATE = 4

model = nn.Sequential(nn.Linear(384, 768), nn.GELU(), nn.Dropout(0.1), nn.Linear(768, 1000)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
seen = {"probabilities": [], "labels": []}

for index in range(160):
    features = torch.randn(512, 384, device="cuda")
    labels = torch.randint(1000, (512,)).cuda()
    with torch.autocast("cuda", torch.bfloat16):
        logits = model(features)
        loss = nn.functional.cross_entropy(logits, labels) / ACCUMULATE
    loss.backward()
    seen["probabilities"].append(logits.detach().float().softmax(-1))  # guilty
    seen["labels"].append(labels)
    if (index + 1) % ACCUMULATE == 0:
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
