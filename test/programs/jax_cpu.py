"""Keeps some arrays on the CPU, prints their bytes, and asks for more than any host has."""

import json
import time

import jax
import jax.numpy as jnp

jax.config.update("jax_cpu_enable_async_dispatch", False)
double = jax.jit(lambda x: x * 2)
kept = [jnp.ones(1 << 20)]
for _ in range(3):
    kept.append(double(kept[-1]).block_until_ready())  # doubles
del kept[1]
time.sleep(0.3)
print(json.dumps({"time": time.time(), "bytes": sum(array.nbytes for array in jax.live_arrays())}))
jnp.zeros((1 << 24, 1 << 24)).block_until_ready()
