"""A worker thread answers requests of varying shapes from a queue."""

import queue
import random
import threading
from concurrent.futures import Future

import torch
from torch import nn


class Server(threading.Thread):
    def __init__(self):
        super().__init__()
        self.requests = queue.Queue()
        layers = nn.Embedding(8000, 384), nn.Linear(384, 1536), nn.GELU(), nn.Linear(1536, 384)
        self.model = nn.Sequential(*layers).half().cuda().eval()

    def submit(self, tokens):
        reply = Future()
        self.requests.put((tokens, reply))
        return reply

    def embed(self, tokens):
        with torch.inference_mode():
            states = self.model(tokens.cuda())
            return nn.functional.normalize(states.mean(1)).cpu()

    def run(self):
        for tokens, reply in iter(self.requests.get, None):
            reply.set_result(self.embed(tokens))


random.seed(2)
server = Server()
server.start()
for _ in range(200):
    shape = random.randint(1, 16), random.randint(16, 256)
    server.submit(torch.randint(8000, shape)).result()
server.requests.put(None)
server.join()
