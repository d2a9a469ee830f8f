"""Does nothing but keep tensors."""

import torch

kept = []
for _ in range(40):
    kept.append(torch.zeros(1 << 20, device="cuda"))  # guilty
