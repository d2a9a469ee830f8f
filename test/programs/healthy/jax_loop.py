"""A jitted JAX training loop with momentum."""

import jax
import jax.numpy as jnp
import numpy as np


def loss_of(params, x, y):
    for weights in params[:-1]:
        x = jax.nn.relu(x @ weights)
    return jnp.mean((x @ params[-1] - y) ** 2)


@jax.jit
def step(params, velocity, x, y):
    loss, gradients = jax.value_and_grad(loss_of)(params, x, y)
    velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, gradients)
    return jax.tree.map(lambda p, v: p - 0.01 * v, params, velocity), velocity, loss


random = np.random.default_rng(0)
shapes = [(128, 1024), (1024, 1024), (1024, 8)]
params = [jnp.asarray(random.standard_normal(shape, np.float32)) for shape in shapes]
velocity = [jnp.asarray(np.zeros(shape, np.float32)) for shape in shapes]
for index in range(60):
    x, y = random.random((256, 128), np.float32), random.random((256, 8), np.float32)
    params, velocity, loss = step(params, velocity, x, y)
    if index % 10 == 0:
        print(index, float(loss))
