"""Gradient accumulation over batches of varying length, with mixed precision and evaluation."""

import random

import torch
from torch import nn

MICRO_BATCHES, EVALUATE_EVERY = 4, 8


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(3000, 256)
        layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.tags = nn.Linear(256, 17)

    def forward(self, words, tags):
        logits = self.tags(self.encoder(self.embed(words)))
        return nn.functional.cross_entropy(logits.flatten(0, 1), tags.flatten())


def next_batch():
    shape = (16, random.randint(64, 160))
    return torch.randint(3000, shape).cuda(), torch.randint(17, shape).cuda()


@torch.no_grad()
def evaluate(model):
    model.eval()
    losses = [model(*next_batch()) for _ in range(6)]
    model.train()
    return torch.stack(losses).mean().item()


def main():
    random.seed(0)
    model = Tagger().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 32)
    for step in range(1, 33):
        for _ in range(MICRO_BATCHES):
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(*next_batch()) / MICRO_BATCHES
            loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % EVALUATE_EVERY == 0:
            print(step, evaluate(model))


if __name__ == "__main__":
    main()
