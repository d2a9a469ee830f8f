"""Every tenth step evaluates, and keeps the generated samples on the device."""

import torch
from torch import nn


class Experiment:
    def __init__(self):
        self.net = nn.Sequential(nn.Linear(128, 512), nn.SiLU(), nn.Linear(512, 3072)).cuda()
        self.optimizer = torch.optim.AdamW(self.net.parameters())
        self.fixed_noise = torch.randn(2048, 128, device="cuda")
        self.gallery = {}

    def train_step(self):
        noise = torch.randn(256, 128, device="cuda")
        target = torch.rand(256, 3072, device="cuda")
        self.optimizer.zero_grad()
        nn.functional.l1_loss(self.net(noise), target).backward()
        self.optimizer.step()

    def evaluate(self, step):
        with torch.no_grad():
            self.gallery[step] = self.net(self.fixed_noise).clamp(0, 1)  # guilty

    def run(self, steps):
        for step in range(1, steps + 1):
            self.train_step()
            if step % 10 == 0:
                self.evaluate(step)


Experiment().run(150)
