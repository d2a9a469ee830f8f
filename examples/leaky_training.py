"""A training loop with a common mistake: it keeps each evaluation's graph, and runs out of memory.

The batch is sized from the device, so that any GPU fills in a few dozen steps.
"""

import torch
from torch import nn

WIDTH = 1024


def evaluate(model: nn.Module, probe: torch.Tensor) -> torch.Tensor:
    return model(probe).square().mean()


def main() -> None:
    rows = torch.cuda.get_device_properties(0).total_memory // (WIDTH * 4 * 400)
    model = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))
    model.cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    probe = torch.randn(rows, WIDTH, device="cuda")
    history = []
    for _ in range(1000):
        batch = torch.randn(rows, WIDTH, device="cuda")
        loss = (model(batch) - batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        history.append(evaluate(model, probe))


if __name__ == "__main__":
    main()
