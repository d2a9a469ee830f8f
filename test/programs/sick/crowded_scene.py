"""Pairwise distances grow with the square of the points, and one scene has many more points."""

import random

import torch

random.seed(1)
sizes = [random.randint(900, 1100) for _ in range(60)]
sizes[41] = 7000
projection = torch.nn.Linear(3, 8).cuda()


def nearest_neighbour_distance(points):
    features = projection(points)
    offsets = features[:, None] - features[None]  # guilty
    return offsets.norm(dim=-1).amin(1).mean().item()


with torch.inference_mode():
    results = [nearest_neighbour_distance(torch.rand(size, 3).cuda()) for size in sizes]
print(len(results), "scenes")
