"""Training steps to measure. Each function builds its model, and returns the step."""

from collections.abc import Callable
from typing import Any

Step = Callable[[], None]


def torch_step(model: Any, loss_of: Callable[[], Any]) -> Step:
    import torch

    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        loss_of().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def transformer_on(device: str, width: int, batch: int, length: int) -> Step:
    import torch

    layer = torch.nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False).to(device)
    return torch_step(
        model, lambda: model(torch.randn(batch, length, width, device=device)).square().mean()
    )


def cuda_transformer() -> Step:
    return transformer_on("cuda", 256, 8, 128)


def cpu_transformer() -> Step:
    return transformer_on("cpu", 64, 4, 32)


def gpt2() -> Step:
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config())
        tokens = torch.randint(50257, (2, 256))
    return torch_step(model, lambda: model(tokens, labels=tokens).loss)


def keras_mlp() -> Step:
    import keras
    import tensorflow as tf

    model = keras.Sequential([keras.layers.Dense(512, activation="relu") for _ in range(8)])
    model.compile("adam", "mse", jit_compile=False)
    batch = tf.ones([128, 512])

    def step() -> None:
        model.train_on_batch(batch, batch)

    return step


def jax_mlp() -> Step:
    import jax
    import numpy as np

    def loss_of(layers: list[Any], x: Any) -> Any:
        for weights in layers:
            x = jax.nn.relu(x @ weights)
        return x.mean()

    def update(layers: list[Any], x: Any) -> list[Any]:
        gradients = jax.grad(loss_of)(layers, x)
        return [old - 0.01 * gradient for old, gradient in zip(layers, gradients, strict=True)]

    compiled = jax.jit(update)
    layers = [jax.device_put(np.ones((512, 512), "f")) for _ in range(8)]
    batch = jax.device_put(np.ones((128, 512), "f"))

    def step() -> None:
        layers[:] = jax.block_until_ready(compiled(layers, batch))

    return step
