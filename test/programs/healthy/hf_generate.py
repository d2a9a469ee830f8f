"""Hugging Face's generate() on the CPU, where it samples real tokens. Each cache is released."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=500,
    hidden_size=128,
    intermediate_size=256,
    num_hidden_layers=2,
    num_attention_heads=4,
    pad_token_id=0,
)
model = LlamaForCausalLM(config).eval()

for prompt_length, new_tokens in [(12, 40), (30, 25), (8, 60)]:
    prompts = torch.randint(3, 500, (8, prompt_length))
    output = model.generate(
        prompts, do_sample=True, min_new_tokens=new_tokens, max_new_tokens=new_tokens
    )
    print(output.shape)
