"""Hugging Face's Trainer, with accumulation, padding to each batch's length, and evaluation."""

import random

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

random.seed(0)


def documents(count):
    return [
        {"input_ids": random.choices(range(1, 4000), k=random.randint(40, 128))}
        for _ in range(count)
    ]


def collate(examples):
    rows = [torch.tensor(example["input_ids"]) for example in examples]
    tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    return {"input_ids": tokens, "labels": tokens.masked_fill(tokens == 0, -100)}


config = GPT2Config(
    n_layer=2, n_embd=256, n_head=4, vocab_size=4000, bos_token_id=0, eos_token_id=0
)
arguments = TrainingArguments(
    output_dir="trainer-output",
    max_steps=30,
    per_device_train_batch_size=8,
    gradient_accumulation_steps=2,
    eval_strategy="steps",
    eval_steps=10,
    logging_steps=5,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
Trainer(
    model=GPT2LMHeadModel(config),
    args=arguments,
    data_collator=collate,
    train_dataset=documents(320),
    eval_dataset=documents(32),
).train()
