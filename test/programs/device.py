"""Device memory straight from the driver, for Python programs without a framework."""

import ctypes
import os
import time

MIB = 1 << 20
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert not driver.cuInit(0) and not driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)


def take(mib):
    address = ctypes.c_uint64()
    assert not driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(mib * MIB))
    return address


def give_back(address):
    assert not driver.cuMemFree_v2(address)


def reach(stage):
    """Tells the test that the job is here, and waits for a line from it."""
    os.write(1, f"{stage}\n".encode())
    os.read(0, 1)


def wait_for_file(name):
    deadline = time.monotonic() + 60
    while not os.path.exists(name):
        assert time.monotonic() < deadline, f"no {name}"
        time.sleep(0.01)
