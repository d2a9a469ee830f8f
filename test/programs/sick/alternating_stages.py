"""Two stages each fit, but not beside the other's cache: the allocator flushes it and retries."""

import torch

scorer = torch.nn.Linear(256, 8192, device="cuda")
refiner = torch.nn.Linear(256, 1024, device="cuda")
prefetch = torch.cuda.Stream()


def score():
    return scorer(torch.randn(18_000, 256, device="cuda")).amax().item()


def refine():
    with torch.cuda.stream(prefetch):
        tiles = [refiner(torch.randn(16_000, 256, device="cuda")) for _ in range(8)]
        return sum(tile.amax().item() for tile in tiles)


with torch.no_grad():
    for _ in range(25):
        score()
        refine()
print(torch.cuda.memory_stats()["num_alloc_retries"], "retries")
