"""A Python number as an argument retraces a tf.function, and each graph embeds a large table."""

import time

import numpy as np
import tensorflow as tf

table = np.random.default_rng(0).random((1024, 1024), np.float32)


@tf.function
def lookup(ids, temperature):
    with tf.device("CPU"):
        rows = tf.gather(table, ids)
    return tf.reduce_sum(rows / temperature)


ids = tf.range(64)
for step in range(50):
    lookup(ids, 1.0 - step / 100)
    time.sleep(0.15)  # waits for the next batch
print(lookup.experimental_get_tracing_count(), "traces")
