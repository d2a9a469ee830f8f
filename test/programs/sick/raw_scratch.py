"""A wrapper round a custom kernel takes scratch memory with cudaMalloc and never frees it."""

import ctypes

import torch

cudart = ctypes.CDLL(f"libcudart.so.{torch.version.cuda.split('.')[0]}")


def suppress_overlaps(scores):
    scratch = ctypes.c_void_p()
    status = cudart.cudaMalloc(ctypes.byref(scratch), ctypes.c_size_t(6 << 20))  # guilty
    if status:
        raise RuntimeError(f"cudaMalloc failed with {status}")
    return scores.amax(1)


detector = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.Sigmoid()).cuda().eval()
with torch.no_grad():
    for _ in range(80):
        scores = detector(torch.randn(2000, 512, device="cuda"))
        suppress_overlaps(scores).cpu()
