"""Training is fine. The evaluation after it keeps every batch's logits."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 8000)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
for _ in range(12):
    for _ in range(3):
        model(torch.randn(128, 256, device="cuda")).mean().backward()
    optimizer.step()
    optimizer.zero_grad()

all_logits = []
with torch.no_grad():
    for _ in range(500):
        batch = torch.randn(256, 256).cuda()
        all_logits.append(model(batch))  # guilty
