"""Compares two sets of embeddings, once."""

import torch
import torch.nn.functional as F

documents = F.normalize(torch.randn(20_000, 768, device="cuda"))
queries = F.normalize(torch.randn(2_000, 768, device="cuda"))
similarity = queries @ documents.T
best, index = similarity.max(dim=1)
margin = best - similarity.mean(dim=1)
matches = documents[index]
print(margin.mean().item(), matches.shape)
