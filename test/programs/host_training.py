"""PyTorch on the host, beside things that an interposer can disturb. Prints exact results."""

import subprocess
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader


class Squares(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return torch.full((1000,), float(index * index))  # in a worker


def train(wrap=lambda model: model):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 4))
    optimizer = torch.optim.AdamW(model.parameters())
    wrapped = wrap(model)
    for _ in range(5):
        loss = wrapped(torch.randn(128, 256)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(loss.item().hex())


def profiled():
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profiler:
        train()
    # Which op a byte is put down to varies from run to run, so ops and bytes are printed apart.
    print(
        sorted(
            (average.key, average.count)
            for average in profiler.key_averages()
            if average.key != "[memory]"
        )
    )
    events = profiler.profiler.kineto_results.events()
    print(sorted(event.nbytes() for event in events if event.name() == "[memory]"))


def loaders():
    for method in ("fork", "spawn"):
        loader = DataLoader(Squares(), batch_size=2, num_workers=2, multiprocessing_context=method)
        print([batch.sum().item() for batch in loader])
    print(subprocess.run(["sh", "-c", "echo child; exit 3"], capture_output=True))


def compiled():
    train(torch.compile)


if __name__ == "__main__":
    print(torch.__config__.parallel_info().count("OpenMP"))
    for name in sys.argv[1:]:
        globals()[name]()
