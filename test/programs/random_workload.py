"""Runs seeded workloads, each in a fork, and prints what PyTorch's allocator made of each.

Standard input has one JSON object for each: its `workload` (a seed or a model's name), the device's
`capacity` in bytes, the allocator's `setting`, and whether it is `recorded`.
"""

import json
import os
import random
import sys
import time

import torch
from torch import nn


def random_requests(seed):
    chance = random.Random(seed)
    streams = [torch.cuda.current_stream()] + [torch.cuda.Stream() for _ in range(seed % 3)]
    largest = chance.uniform(22, 28)
    most_live = chance.randint(10, 80)
    usual_sizes = [int(2 ** chance.uniform(8, largest)) for _ in range(chance.randint(3, 30))]
    live = []
    for _ in range(chance.randint(300, 900)):
        roll = chance.random()
        if roll < 0.003:
            torch.cuda.empty_cache()
        elif live and (len(live) > most_live or roll < 0.45):
            tensor = live.pop(chance.randrange(len(live)))
            if roll < 0.03:
                tensor.record_stream(chance.choice(streams))
            del tensor
        else:
            size = (
                chance.choice(usual_sizes) if roll < 0.8 else int(2 ** chance.uniform(0, largest))
            )
            with torch.cuda.stream(chance.choice(streams)):
                live.append(torch.empty(size, dtype=torch.uint8, device="cuda"))


def train(model, loss_of):
    optimizer = torch.optim.AdamW(model.parameters())
    for length in (96, 160, 64, 224, 128, 256):
        loss_of(model, length).backward()
        optimizer.step()
        optimizer.zero_grad()


def language_model_loss(model, length):
    tokens = torch.randint(8000, (16, length), device="cuda")
    return model(tokens, labels=tokens).loss


def gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_layer=3, n_embd=512, n_head=8, vocab_size=8000)
    with torch.device("cuda"):
        train(GPT2LMHeadModel(config), language_model_loss)


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=8000,
        hidden_size=512,
        intermediate_size=1536,
        num_hidden_layers=3,
        num_attention_heads=8,
    )
    with torch.device("cuda"):
        train(LlamaForCausalLM(config), language_model_loss)


def encoder():
    layer = nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True, device="cuda")
    model = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    train(model, lambda model, length: model(torch.randn(32, length, 512, device="cuda")).mean())


def run(job):
    os.environ["SIMGPU_ID"] = str(random.SystemRandom().getrandbits(62))
    os.environ["SIMGPU_CAPACITY"] = str(job["capacity"])
    torch.cuda.init()
    if job["setting"]:
        torch.cuda.memory._set_allocator_settings(job["setting"])
    workload = job["workload"]
    try:
        random_requests(workload) if isinstance(workload, int) else globals()[workload]()
        fits = True
    except torch.OutOfMemoryError:
        fits = False
    outcome = {"pid": os.getpid(), "fits": fits, "reserved": torch.cuda.max_memory_reserved()}
    print(json.dumps(outcome | {"live": torch.cuda.max_memory_allocated()}), flush=True)


jobs = [json.loads(line) for line in sys.stdin]
if any(isinstance(job["workload"], str) for job in jobs):
    from transformers import GPT2LMHeadModel, LlamaForCausalLM  # noqa: F401
for job in jobs:
    if not os.fork():
        run(job)
        time.sleep(0.03 * job["recorded"])  # for the device's first sample
        os._exit(0)
    assert os.wait()[1] == 0
