"""A jitted training loop on one GPU and then on two. Prints JAX's counters after each."""

import json
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def report(label, **more):
    time.sleep(0.3)  # a stream's last frees come from another thread
    counters = {}
    for device in jax.devices():
        stats = device.memory_stats()
        counters[f"cuda:{device.id}"] = {
            "current": stats["bytes_in_use"],
            "peak": stats["peak_bytes_in_use"],
            "reserved": stats.get("pool_bytes"),
        }
    print(json.dumps({"label": label, "time": time.time(), "counters": counters} | more))


@jax.jit
def train_step(weights, batch):
    gradient = jax.grad(lambda w: jnp.tanh(jnp.tanh(batch @ w) @ w).sum())(weights)
    return weights - 0.1 * gradient


@jax.jit
def decay(weights):
    return weights * 0.9


weights = jax.device_put(np.ones((256, 256), "f"))
batch = jax.device_put(np.ones((500, 256), "f"))  # uploads
for _ in range(20):
    weights = train_step(weights, batch).block_until_ready()  # steps
memory = train_step.lower(weights, batch).compile().memory_analysis()
sizes = {
    "arguments": memory.argument_size_in_bytes,
    "outputs": memory.output_size_in_bytes,
    "temporaries": memory.temp_size_in_bytes,
}
report("one device", sizes=sizes)

rows = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
shards = jax.device_put(np.ones((2048, 1024), "f"), rows)
shards = decay(shards).block_until_ready()  # runs on both
report("two devices")
