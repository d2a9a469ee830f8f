"""Trains with Keras in several ways on two GPUs, and prints TensorFlow's counters after each."""

import json
import time

import keras
import numpy as np
import tensorflow as tf

SIDE = 1024


def report(label):
    time.sleep(0.3)  # a stream's last frees come from another thread
    counters = {}
    for index in range(2):
        counters[f"cuda:{index}"] = tf.config.experimental.get_memory_info(f"GPU:{index}")
        tf.config.experimental.reset_memory_stats(f"GPU:{index}")
    print(json.dumps({"label": label, "time": time.time(), "counters": counters}), flush=True)


def fit(label, **options):
    layers = [keras.layers.Dense(512, activation="relu", name="hidden"), keras.layers.Dense(1)]
    model = keras.Sequential(layers, name=label)
    model.compile("adam", "mse", **options)
    inputs, targets = np.ones((96, 256), "f"), np.ones((96, 1), "f")
    model.fit(inputs, targets, batch_size=32, verbose=0)  # fits
    report(label)


@tf.function
def squares(x):
    return tf.matmul(x + 1, x, name="square")


fit("eager", run_eagerly=True)
fit("function", jit_compile=False)
fit("xla", jit_compile=True)
keras.mixed_precision.set_global_policy("mixed_float16")
fit("mixed", jit_compile=False)
keras.mixed_precision.set_global_policy("float32")
with tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.ReductionToOneDevice()).scope():
    fit("mirrored", jit_compile=False)

ones = tf.ones([SIDE, SIDE])  # runs one op
first = squares(ones)  # runs the graph first
second = squares(ones)  # runs the graph again
report("end")
