"""Epochs over a DataLoader. Losses and predictions pile up in each, and go at its end."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def loader(count, **options):
    data = TensorDataset(torch.randn(count, 32), torch.randint(2000, (count,)))
    return DataLoader(data, batch_size=64, pin_memory=True, **options)


def train(model, batches, optimizer, scaler):
    losses = []
    for x, y in batches:
        x, y = x.cuda(non_blocking=True), y.cuda(non_blocking=True)
        with torch.autocast("cuda"):
            loss = nn.functional.cross_entropy(model(x), y)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.detach())
    return torch.stack(losses).mean().item()


@torch.no_grad()
def confidence(model, batches):
    outputs = [model(x.cuda()) for x, _ in batches]
    return torch.cat(outputs).softmax(1).amax(1).mean().item()


model = nn.Sequential(nn.Linear(32, 2048), nn.ReLU(), nn.Linear(2048, 2000)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
scaler = torch.amp.GradScaler()
training, validation = loader(1500, shuffle=True), loader(700)
for epoch in range(4):
    print(epoch, train(model, training, optimizer, scaler), confidence(model, validation))
