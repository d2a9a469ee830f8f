"""Frames that a side stream reads are freed, but cannot be reused when the next stage starts."""

import torch

side = torch.cuda.Stream()
decoder = torch.nn.Linear(256, 4096, device="cuda")
upscaler = torch.nn.Linear(256, 32768, device="cuda")


def save_previews(latents):
    frames = [decoder(latent) for latent in latents]  # guilty
    side.wait_stream(torch.cuda.current_stream())
    previews = []
    with torch.cuda.stream(side):
        for frame in frames:
            previews.append(frame[0].to("cpu", non_blocking=True))
            frame.record_stream(side)
    return previews


@torch.no_grad()
def render(latents):
    previews = save_previews(latents)
    brightness = upscaler(latents[0]).mean()
    torch.cuda.synchronize()
    return previews, brightness.item()


for _ in range(20):
    render(torch.randn(8, 4096, 256, device="cuda"))
