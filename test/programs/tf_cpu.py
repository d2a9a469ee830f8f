"""Keeps a tensor on the CPU, and prints TensorFlow's counters where its allocator has any."""

import json
import os
import time

import tensorflow as tf

kept = tf.fill([1 << 20], 1.0)  # keeps
tf.function(lambda x: tf.reduce_sum(tf.concat([x, x + 1], 0)))(kept)
time.sleep(0.3)
if "TF_CPU_ALLOCATOR_USE_BFC" in os.environ:
    counters = {"cpu": tf.config.experimental.get_memory_info("CPU:0")}
    print(json.dumps({"label": "end", "time": time.time(), "counters": counters}))
