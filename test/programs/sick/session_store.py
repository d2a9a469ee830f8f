"""A server keeps every request's hidden states and never expires them. Argument: the requests."""

import random
import sys
import uuid

import torch
from torch import nn


class Service:
    def __init__(self):
        self.embed = nn.Embedding(5000, 768, device="cuda")
        self.encoder = nn.Sequential(nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768)).cuda()
        self.classifier = nn.Linear(768, 5, device="cuda")
        self.sessions = {}

    @torch.inference_mode()
    def handle(self, texts):
        embedded = self.embed(texts.cuda())
        states = self.encoder(embedded)  # guilty
        self.sessions[uuid.uuid4()] = states
        return self.classifier(states.mean(1)).softmax(-1).tolist()


def requests(count):
    chance = random.Random(7)
    for _ in range(count):
        yield torch.randint(5000, (chance.randint(1, 8), chance.randint(20, 400)))


service = Service()
for request in requests(int(sys.argv[1])):
    service.handle(request)
