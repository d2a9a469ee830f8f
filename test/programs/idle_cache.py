"""A PyTorch job whose idle cache nearly fills a 1,000 MiB device. Prints what it reserves, in MiB.

The argument is how many seconds it waits for the cache to go, first in a graph capture.
"""

import sys
import time

import torch

MIB = 1 << 20


def reserved_after(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and torch.cuda.memory_reserved() > 800 * MIB:
        time.sleep(0.01)
    return torch.cuda.memory_reserved() // MIB


kept = torch.empty(100 * MIB, dtype=torch.uint8, device="cuda")
with torch.cuda.stream(torch.cuda.Stream()):
    graph = torch.cuda.CUDAGraph()
    blocks = [torch.empty(400 * MIB, dtype=torch.uint8, device="cuda") for _ in range(2)]
    graph.capture_begin()
    del blocks
    print(reserved_after(2))
    graph.capture_end()
print(reserved_after(float(sys.argv[1])))
