"""Runs out of memory in the way that its argument names. Needs two devices of 1 GiB."""

import ctypes
import sys

import jax
import jax.numpy as jnp
import numpy as np

MIB = 1 << 20
driver = ctypes.CDLL("libcuda.so.1")


def take_from_driver(size_bytes):
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    error = driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size_bytes))  # asks
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    if error:
        raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY")


def zeros(size_bytes):
    return jnp.zeros(size_bytes // 4).block_until_ready()  # allocates


def library():
    kept = zeros(MIB)
    take_from_driver(512 * MIB)
    return kept


def crowded():
    jax.devices()
    take_from_driver(400 * MIB)
    return zeros(300 * MIB), zeros(400 * MIB)


def capped():
    return zeros(MIB), jax.device_put(np.zeros(40 * MIB, "b"), jax.devices()[1]).block_until_ready()


{"library": library, "crowded": crowded, "capped": capped}[sys.argv[1]]()
