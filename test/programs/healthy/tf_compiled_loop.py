"""Steps that XLA has compiled, as Keras's fit() has them on a GPU unless told otherwise."""

import tensorflow as tf

weights: list[tf.Variable] = []


@tf.function(jit_compile=True)
def step(batch):
    if not weights:  # as an optimizer makes its state
        weights.append(tf.Variable(lambda: tf.zeros((256, 256))))
    weights[0].assign_sub(0.01 * batch)
    return tf.tanh(weights[0])


batch = tf.ones((256, 256))
for _ in range(6):
    step(batch)
