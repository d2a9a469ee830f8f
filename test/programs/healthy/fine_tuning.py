"""A frozen encoder is called with autograd on, and is thawed block by block."""

import torch
from torch import nn

layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True, dropout=0.0)
encoder = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False).cuda().requires_grad_(False)
head = nn.Linear(256, 10).cuda()
optimizer = torch.optim.AdamW([*encoder.parameters(), *head.parameters()])
for step in range(60):
    if step in (10, 15, 20, 25):
        encoder.layers[5 - step // 5].requires_grad_(True)
    features = encoder(torch.randn(64, 128, 256, device="cuda"))
    head(features.mean(1)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
