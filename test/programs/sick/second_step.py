"""Step 1 fits. Step 2 does not, since Adam's state has appeared in between."""

import torch
from torch import nn

with torch.device("cuda"):
    model = nn.Sequential(*(m for _ in range(10) for m in (nn.Linear(2048, 2048), nn.ReLU())))
optimizer = torch.optim.Adam(model.parameters(), fused=True)

for step in range(1, 11):
    print("step", step)
    batch = torch.randn(6144, 2048, device="cuda")
    loss = model(batch).mean()
    loss.backward()
    optimizer.step()  # guilty
    optimizer.zero_grad()
