"""Uses TensorFlow and JAX on one GPU, and prints the counters of both."""

import json

import jax
import jax.numpy as jnp
import tensorflow as tf

from_tf = tf.fill([3 << 20], 1.0)  # TensorFlow's
from_jax = jnp.ones(5 << 20).block_until_ready()  # JAX's
tf_bytes = tf.config.experimental.get_memory_info("GPU:0")["current"]
print(json.dumps({"tensorflow": tf_bytes, "xla": jax.devices()[0].memory_stats()["bytes_in_use"]}))
