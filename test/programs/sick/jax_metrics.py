"""A JAX loop keeps each step's predictions in its metrics. Argument: the steps."""

import sys

import jax
import jax.numpy as jnp
import numpy as np


def predict(params, x):
    return jnp.tanh(x @ params["hidden"]) @ params["output"]


@jax.jit
def update(params, x):
    gradients = jax.grad(lambda p: jnp.mean(predict(p, x) ** 2))(params)
    return jax.tree.map(lambda p, g: p - 0.01 * g, params, gradients)


evaluate = jax.jit(predict)
params = jax.device_put({"hidden": np.ones((32, 64), "f"), "output": np.ones((64, 1024), "f")})
held_out = jnp.asarray(np.ones((1024, 32), "f"))
metrics = []
for step in range(int(sys.argv[1])):
    params = update(params, jnp.asarray(np.full((128, 32), step, "f")))
    metrics.append({"step": step, "predictions": evaluate(params, held_out)})  # guilty
    jax.block_until_ready(metrics[-1])
print(sum(array.nbytes for array in jax.live_arrays()), "bytes live")
