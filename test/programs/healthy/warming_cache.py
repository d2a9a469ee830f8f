"""Caches a mask for each sequence length. New lengths get rare, and then there are none."""

import functools
import random

import torch

random.seed(5)
projection = torch.nn.Linear(64, 64).cuda()


@functools.cache
def causal_mask(length):
    return torch.full((length, length), float("-inf"), device="cuda").triu(1)


def attend(x):
    scores = projection(x) @ x.mT + causal_mask(x.shape[1])
    return scores.softmax(-1) @ x


with torch.no_grad():
    for _ in range(300):
        length = random.randrange(512, 1280, 32)
        attend(torch.randn(2, length, 64, device="cuda")).sum().item()
print(causal_mask.cache_info())
