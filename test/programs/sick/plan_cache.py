"""A library keeps a work area for every new signal length, as cuFFT's plan cache does.

Arguments: the library (cuda_library.c, since cuFFT does not run on the simulated GPU), the steps.
"""

import ctypes
import functools
import sys

import torch
from torch import nn

library = ctypes.CDLL(sys.argv[1])


@functools.cache
def plan_for(length):
    return library.library_take(ctypes.c_size_t(length * 1024))  # guilty


def spectrogram(audio):
    plan_for(audio.shape[1])
    return audio.unfold(1, 400, 160).abs()


model = nn.Sequential(nn.Linear(400, 1024), nn.ReLU(), nn.Linear(1024, 30)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for step in range(int(sys.argv[2])):
    audio = torch.randn(32, 12_000 + 37 * step, device="cuda")
    model(spectrogram(audio)).mean().backward()
    optimizer.step()
    optimizer.zero_grad()
