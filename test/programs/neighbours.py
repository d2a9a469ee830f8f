"""A PyTorch job with a little of everything on its device. It then fills the device and fails.

The arguments: a library to take memory, how many MiB it takes, and how many a neighbour takes.
"""

import ctypes
import json
import os
import subprocess
import sys
import time

import torch

MIB = 1 << 20
NEIGHBOUR = """
import ctypes, sys
driver, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
assert not driver.cuInit(0) and not driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
print(driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(int(sys.argv[1]))), flush=True)
sys.stdin.read()
"""
library, library_bytes, neighbour_bytes = sys.argv[1], *(int(n) * MIB for n in sys.argv[2:])

torch.empty(1, device="cuda")  # makes the context
neighbour = None
if neighbour_bytes:
    neighbour = subprocess.Popen(
        [sys.executable, "-c", NEIGHBOUR, str(neighbour_bytes)],
        env=os.environ | {"STORMLOG_DISABLE": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    assert neighbour.stdout.readline() == b"0\n"
assert not ctypes.CDLL(library).library_take(ctypes.c_size_t(library_bytes))  # for the library
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    torch.empty(30 * MIB, dtype=torch.uint8, device="cuda").add_(1)
pinned = torch.empty(4 * MIB, dtype=torch.uint8, pin_memory=True)
time.sleep(2.5)  # for a sample
held = [torch.empty(32 * MIB, dtype=torch.uint8, device="cuda")]
moment = {
    "time": time.time() + 0.01,
    "free_bytes": torch.cuda.mem_get_info()[0],
    "neighbour": neighbour and neighbour.pid,
    "uuid": f"GPU-{torch.cuda.get_device_properties(0).uuid}",
}
print(json.dumps(moment), flush=True)
time.sleep(0.02)
while True:
    held.append(torch.empty(32 * MIB, dtype=torch.uint8, device="cuda"))
