"""A jitted function whose intermediate values fit the device, but not JAX's share of it."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def attend(tokens):
    return jnp.tanh(tokens @ tokens.T) @ tokens


attend(np.ones((14600, 64), np.float32)).block_until_ready()  # guilty
