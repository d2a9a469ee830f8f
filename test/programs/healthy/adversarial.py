"""A GAN: two optimizers and two backward passes in each step."""

import torch
import torch.nn.functional as F
from torch import nn

generator = nn.Sequential(nn.Linear(100, 1024), nn.ReLU(), nn.Linear(1024, 4096), nn.Tanh()).cuda()
critic = nn.Sequential(nn.Linear(4096, 512), nn.LeakyReLU(0.2), nn.Linear(512, 1)).cuda()
generator_optimizer = torch.optim.Adam(generator.parameters(), 2e-4)
critic_optimizer = torch.optim.Adam(critic.parameters(), 2e-4)

for _ in range(50):
    real = torch.rand(512, 4096, device="cuda")
    fake = generator(torch.randn(512, 100, device="cuda"))

    critic_optimizer.zero_grad()
    critic_loss = F.softplus(-critic(real)).mean() + F.softplus(critic(fake.detach())).mean()
    critic_loss.backward()
    critic_optimizer.step()

    generator_optimizer.zero_grad()
    generator_loss = F.softplus(-critic(fake)).mean()
    generator_loss.backward()
    generator_optimizer.step()
