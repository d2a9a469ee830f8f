"""Makes its weights in a loop, and then fails in its first step."""

import jax
import jax.numpy as jnp
import numpy as np

weights = []
for _ in range(16):
    weights.append(jnp.zeros((64, 64)))


@jax.jit
def step(weights, tokens):
    return [weight + 1 for weight in weights], jnp.tanh(tokens @ tokens.T) @ tokens


jax.block_until_ready(step(weights, np.ones((16000, 64), np.float32)))  # guilty
