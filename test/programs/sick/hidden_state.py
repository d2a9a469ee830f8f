"""Carries a recurrent state from step to step without detaching it."""

import torch

weights = torch.randn(512, 512, device="cuda", requires_grad=True)
state = torch.zeros(2048, 512, device="cuda")
for _ in range(25):
    state = torch.tanh(state @ weights.clone())  # guilty
    state.mean().backward(retain_graph=True)
    weights.data -= 0.01 * weights.grad
    weights.grad = None
