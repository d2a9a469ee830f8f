"""Trains a small model, and prints as JSON the bytes that its own tensors add up to."""

import argparse
import json

import torch
from torch import nn

OPTIMIZERS = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, lr=0.01),
    "momentum": lambda parameters: torch.optim.SGD(parameters, lr=0.01, momentum=0.9),
    "adamw": lambda parameters: torch.optim.AdamW(parameters),
}
VOCABULARY, WIDTH, LENGTH = 2000, 256, 32


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


class Model(nn.Module):
    def __init__(self, tied):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.register_buffer("positions", torch.randn(1024, WIDTH))
        self.blocks = nn.Sequential(Block(), Block(), Block())
        self.norm = nn.BatchNorm1d(WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        nn.init.normal_(self.embedding.weight, std=0.02)
        if tied:
            self.head.weight = self.embedding.weight

    def forward(self, tokens):
        x = self.embedding(tokens) + self.positions[: tokens.shape[1]]
        return self.head(self.norm(self.blocks(x).flatten(0, 1)))


def bytes_on(device, tensors):
    return sum(t.nbytes for t in tensors if torch.is_tensor(t) and t.device.type == device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--optimizer", choices=OPTIMIZERS, default="adamw")
    parser.add_argument("--precision", choices=["fp32", "autocast", "bf16"], default="fp32")
    parser.add_argument("--tied", action="store_true")
    parser.add_argument("--steps", type=int, default=6)
    options = parser.parse_args()
    device, autocast = options.device, options.precision == "autocast"

    torch.manual_seed(0)
    torch.backends.cudnn.enabled = False
    weights_type = torch.bfloat16 if options.precision == "bf16" else torch.float32
    model = Model(options.tied).to(device, weights_type)
    optimizer = OPTIMIZERS[options.optimizer](model.parameters())
    scaler = torch.amp.GradScaler(device, init_scale=256, enabled=autocast)
    for _ in range(options.steps):
        tokens = torch.randint(VOCABULARY, (16 if device == "cuda" else 1, LENGTH), device=device)
        optimizer.zero_grad()
        with torch.autocast(device, enabled=autocast):
            loss = nn.functional.cross_entropy(model(tokens), tokens.flatten())
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    state = [value for values in optimizer.state.values() for value in values.values()]
    totals = {
        "steps": options.steps,
        "parameter_bytes": bytes_on(device, model.parameters()),
        "buffer_bytes": bytes_on(device, model.buffers()),
        "gradient_bytes": bytes_on(device, (p.grad for p in model.parameters())),
        "optimizer_state_bytes": bytes_on(device, state),
    }
    print(json.dumps(totals))


if __name__ == "__main__":
    main()
