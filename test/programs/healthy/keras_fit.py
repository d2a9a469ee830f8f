"""Keras's fit(), with validation after each epoch."""

import json

import keras
import numpy as np

random = np.random.default_rng(0)
x, y = random.random((1600, 128), np.float32), random.random((1600, 1), np.float32)


class Block(keras.layers.Layer):
    """Keras puts off making the weights of a layer within a layer."""

    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(1024, activation="relu")

    def call(self, inputs):
        return self.dense(inputs)


model = keras.Sequential(
    [
        keras.Input((128,)),
        keras.layers.Dense(1024, activation="relu"),
        Block(),
        keras.layers.Dense(1),
    ]
)
model.compile(optimizer="adam", loss="mse", jit_compile=False)
model.fit(x, y, batch_size=64, epochs=3, validation_split=0.2, verbose=0)
print(json.dumps({"parameter_bytes": 4 * model.count_params()}))
