"""An eager TensorFlow loop keeps its attention maps. Argument: the steps."""

import sys

import tensorflow as tf

keys = tf.Variable(tf.ones([256, 2048]))
values = tf.Variable(tf.ones([2048, 16]))
attention_maps = []

for _ in range(int(sys.argv[1])):
    queries = tf.random.normal([512, 256])
    with tf.GradientTape() as tape:
        attention = tf.sigmoid(queries @ keys)  # guilty
        loss = tf.reduce_mean(tf.square(attention @ values))
    for variable, gradient in zip([keys, values], tape.gradient(loss, [keys, values]), strict=True):
        variable.assign_sub(0.01 * gradient)
    attention_maps.append(attention)
print(tf.config.experimental.get_memory_info("GPU:0"))
