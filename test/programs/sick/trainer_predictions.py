"""Hugging Face's Trainer joins all logits on the device for compute_metrics."""

import torch
from torch import nn
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

model: nn.Module = GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=64, n_head=2, vocab_size=20000))
tokens = torch.randint(20000, (64,))
example = {"input_ids": tokens, "labels": tokens}
arguments = TrainingArguments(
    "trainer-output", max_steps=6, per_device_eval_batch_size=2, report_to="none", disable_tqdm=True
)
trainer = Trainer(model, arguments, train_dataset=[example] * 48, compute_metrics=lambda _: {})
trainer.train()
trainer.evaluate([example] * 400)
