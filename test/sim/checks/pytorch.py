"""Runs the named checks of PyTorch on the simulated GPU. A failure is an AssertionError."""

import os
import resource
import sys
import threading

import torch

MIB = 1 << 20


def block(mebibytes: int, device: str = "cuda") -> torch.Tensor:
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device=device)


def used_bytes(device: int = 0) -> int:
    free, total = torch.cuda.mem_get_info(device)
    return int(total - free)


def fails_to_allocate(mebibytes: int) -> bool:
    try:
        block(mebibytes)
    except torch.OutOfMemoryError:
        return True
    return False


def values() -> None:
    assert torch.tensor([3.5]).cuda().item() == 3.5
    pinned = torch.arange(4.0).pin_memory()
    assert pinned.is_pinned() and not torch.ones(1).is_pinned()
    assert pinned.cuda(non_blocking=True).tolist() == [0, 1, 2, 3]


def accounting() -> None:
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    before = used_bytes()
    allocated_before = torch.cuda.memory_allocated()
    tensor = block(320)
    assert used_bytes() - before == 320 * MIB
    if "PYTORCH_NO_CUDA_MEMORY_CACHING" not in os.environ:
        assert torch.cuda.memory_allocated() - allocated_before == 320 * MIB
        assert torch.cuda.max_memory_reserved() >= 320 * MIB
    del tensor
    torch.cuda.empty_cache()
    assert used_bytes() == before


def out_of_memory() -> None:
    assert fails_to_allocate(torch.cuda.mem_get_info()[1] // MIB + 2)


def fraction() -> None:
    torch.cuda.set_per_process_memory_fraction(0.25)
    assert fails_to_allocate(torch.cuda.mem_get_info()[1] // MIB // 2)
    torch.cuda.set_per_process_memory_fraction(1.0)


def large_tensors_take_no_ram() -> None:
    before_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    block(2048).zero_().clone()
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kib < 64 << 10


def two_devices() -> None:
    before = used_bytes(1)
    moved = block(64).to("cuda:1")
    assert moved.device.index == 1 and used_bytes(1) > before


def record_stream() -> None:
    tensor = block(20)
    tensor.record_stream(torch.cuda.Stream())
    del tensor
    block(1)
    statistics = torch.cuda.memory_stats()
    waiting = statistics["active_bytes.all.current"] - statistics["allocated_bytes.all.current"]
    assert waiting == 20 * MIB
    torch.cuda.empty_cache()


def graph() -> None:
    layer = torch.nn.Linear(64, 64).cuda()
    inputs = torch.ones(8, 64, device="cuda")
    layer(inputs)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        assert torch.cuda.is_current_stream_capturing()
        layer(inputs)
    captured.replay()


def memory_pool() -> None:
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        tensor = block(20)
    assert [segment["address"] for segment in pool.snapshot()] == [tensor.data_ptr()]


def history() -> None:
    torch.cuda.memory._record_memory_history(stacks="python")
    block(1)
    assert "alloc" in [
        event["action"] for event in torch.cuda.memory._snapshot()["device_traces"][0]
    ]
    torch.cuda.memory._record_memory_history(None)


def profiler() -> None:
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        block(1)
    assert any(event.device_memory_usage == MIB for event in profile.events())


def encoder() -> None:
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        model(torch.randn(4, 16, 64, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def threads() -> None:
    finished = []

    def work() -> None:
        encoder()
        finished.append(True)

    workers = [threading.Thread(target=work) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert len(finished) == 4


def gpt2() -> None:
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_layer=2, n_embd=128, n_head=2)).cuda().train()
    optimizer = torch.optim.AdamW(model.parameters())
    for in_bfloat16 in (False, False, True, True):
        tokens = torch.randint(1000, (2, 32), device="cuda")
        with torch.autocast("cuda", torch.bfloat16, enabled=in_bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()


def ranks() -> None:
    torch.distributed.init_process_group("gloo")
    tensor = block(512)
    torch.distributed.barrier()
    assert used_bytes() >= torch.distributed.get_world_size() * tensor.numel()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64).cuda())
    for _ in range(3):
        model(torch.ones(8, 64, device="cuda")).sum().backward()
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


for name in sys.argv[1:]:
    globals()[name]()
