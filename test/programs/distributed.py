"""Data-parallel training under torchrun, with the mistakes that its arguments name."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn

mistakes = sys.argv[1:]
dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
if "checkpoint_on_gpu_0" in mistakes:
    checkpoint = torch.zeros(4 << 20, device="cuda")  # before set_device
torch.cuda.set_device(rank)
model = nn.Sequential(nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 512)).cuda()
optimizer = torch.optim.Adam(model.parameters())
is_restart = os.environ["TORCHELASTIC_RESTART_COUNT"] != "0"
kept = []
for step in range(1, 31):
    output = model(torch.randn(1024, 512, device="cuda"))
    output.square().mean().backward()
    dist.all_reduce(torch.ones(1))
    optimizer.step()
    optimizer.zero_grad()
    if "leak" in mistakes and rank == 1 and not is_restart:
        kept.append(output.detach().repeat(32, 1))  # leaks
    if "gather" in mistakes and step == 20:
        scores = torch.empty(8 << 20, device="cuda")
        parts = [torch.empty_like(scores) for _ in range(world)]  # gathers
        dist.all_gather(parts, scores)
        del scores, parts
dist.barrier()
dist.destroy_process_group()
