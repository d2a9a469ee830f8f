"""A job on the simulated GPU that runs the Python lines that it reads, and answers each."""

import ctypes
import sys

driver = ctypes.CDLL("libcuda.so.1")
assert driver.cuInit(0) == 0
assert driver.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0) == 0


def allocate(mebibytes):
    address = ctypes.c_uint64()
    size = ctypes.c_size_t(mebibytes << 20)
    if driver.cuMemAlloc_v2(ctypes.byref(address), size):  # the site
        sys.exit(1)
    return address


def free(address):
    assert driver.cuMemFree_v2(address) == 0


def load_weights(mebibytes):
    return allocate(mebibytes)  # the caller


for line in sys.stdin:
    exec(line)
    print("done", flush=True)
