"""A Keras callback runs a tf.function after each batch and keeps its result."""

import keras
import numpy as np
import tensorflow as tf


class EmbeddingLogger(keras.callbacks.Callback):
    def __init__(self, encoder, examples):
        super().__init__()
        self.embed = tf.function(lambda x: encoder(x, training=False))
        self.examples = tf.constant(examples)
        self.embeddings = []

    def on_train_batch_end(self, batch, logs=None):
        self.embeddings.append(self.embed(self.examples))  # guilty


features = np.random.default_rng(0).random((1920, 64), np.float32)
encoder = keras.Sequential([keras.Input((64,)), keras.layers.Dense(1024, activation="relu")])
model = keras.Sequential([encoder, keras.layers.Dense(1)])
model.compile("adam", "mse", jit_compile=False)
logger = EmbeddingLogger(encoder, features[:1024])
model.fit(features, features[:, :1], batch_size=64, epochs=2, callbacks=[logger], verbose=0)
print(tf.config.experimental.get_memory_info("GPU:0"))
