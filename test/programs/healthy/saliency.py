"""Takes several gradients of one graph, which it retains, for each input."""

import torch
from torch import nn

model = nn.Sequential(*(m for _ in range(8) for m in (nn.Linear(1024, 1024), nn.GELU()))).cuda()
for _ in range(20):
    x = torch.randn(4096, 1024, device="cuda", requires_grad=True)
    output = model(x)
    for column in range(3):
        (gradient,) = torch.autograd.grad(output[:, column].sum(), x, retain_graph=True)
        gradient.abs().amax().item()
