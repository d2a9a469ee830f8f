"""Small statistics land in the big segments that loading left, and none can be given back."""

import torch

ROWS, WIDTH = 32768, 1024


def check_shards():
    shards = [torch.randn(ROWS, WIDTH, device="cuda") for _ in range(6)]
    return sum(shard.sum().item() for shard in shards)


def fit_centroids():
    splits, centroids = [], []
    for _ in range(6):
        training_rows = torch.randn(ROWS - 1024, WIDTH, device="cuda")
        splits.append(training_rows)
        centroids.append(training_rows[:768].clone())  # guilty
    return centroids


check_shards()
centroids = fit_centroids()
queries = torch.randn(ROWS * 3, WIDTH, device="cuda")
print((queries @ centroids[0][:64].T).argmax(1).shape)
