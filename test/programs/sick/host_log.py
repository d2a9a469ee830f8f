"""Keeps a picture from each step in host memory, outside any tensor. The device has room."""

import time

import numpy as np
import torch
from torch import nn


class Dashboard:
    def __init__(self):
        self.pictures = []

    def log(self, loss):
        self.pictures.append((loss, np.full((1440, 1920, 3), 255, np.uint8)))
        time.sleep(0.1)  # the upload


model = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 1)).cuda()
optimizer = torch.optim.Adam(model.parameters())
dashboard = Dashboard()
for _ in range(80):
    loss = model(torch.randn(512, 256, device="cuda")).abs().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    dashboard.log(loss.item())
