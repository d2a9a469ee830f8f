"""Calls backward() from two lines on two threads at once, with gradients that differ in size."""

import threading

import torch
from torch.utils.checkpoint import checkpoint


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(context, value):
        return value * 2

    @staticmethod
    def backward(context, gradient):
        return gradient * 2  # inside a custom backward


def loss_for(elements, device="cuda"):
    return torch.ones(elements, device=device, requires_grad=True).sin().sum()


def small():
    for _ in range(200):
        loss = loss_for(1024)
        loss.backward()  # the small one


def large():
    for _ in range(200):
        loss = loss_for(2048)
        loss.backward()  # the large one


# PyTorch can deadlock when two threads make its first call at once: it imports under a C++ guard.
loss_for(1)
threads = [threading.Thread(target=small), threading.Thread(target=large)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

loss = Doubling.apply(torch.ones(4096, device="cuda", requires_grad=True)).sum()
loss.backward()  # the custom one
source = torch.ones(8192, device="cuda", requires_grad=True)
loss = checkpoint(torch.sin, source, use_reentrant=True).sum()
loss.backward()  # the reentrant one
loss = loss_for(16384, "cpu")
loss.backward()  # the one on the host
