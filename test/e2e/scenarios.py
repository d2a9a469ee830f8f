"""Sick and healthy programs, what is true of each, and how to record them.

A `# guilty` comment marks the line that allocates the memory at fault, which is all that a trace
can show: the line that holds on to it may be another. Two lines can share the guilt.
"""

import json
import os
import random
import select
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from harness import MIB, PROGRAMS, ROOT, Workspace, cuda_program, prefix, simgpu

# No framework may look for a hub or a cloud's metadata server, or start a thread for each core.
VARIABLES = {
    "HF_HUB_OFFLINE": 1,
    "NO_GCE_CHECK": "true",
    "TPU_SKIP_MDS_QUERY": 1,
    "JAX_PLATFORMS": "cuda,cpu",
    "OMP_NUM_THREADS": 1,
    "OPENBLAS_NUM_THREADS": 1,
}
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


@dataclass(frozen=True)
class Scenario:
    name: str
    program: str  # under test/programs
    arguments: tuple = ()  # a function among them is called for its value
    env: str = "torch"
    capacity_mib: int = 8192
    variables: dict = field(default_factory=dict)
    overlay: str | None = None  # an environment of test/envs whose packages are added
    device: str = "cuda:0"  # where the tensors are
    status: int = 0
    cause: str | None = None  # of the fatal OOM
    finding: str | None = None
    harmless: bool = False  # the finding is true, and too small to deserve a warning
    advice: str = ""  # words of the advice on the OOM, or else on the finding
    steps: int | None = None  # optimizer steps in training, else batches or requests

    @property
    def guilty_lines(self):
        lines = (PROGRAMS / self.program).read_text().splitlines()
        return [number for number, line in enumerate(lines, 1) if line.endswith("# guilty")]


def sick(name, *arguments, program=None, **facts):
    status = 1 if "cause" in facts else 0
    return Scenario(name, f"sick/{program or name}.py", arguments, status=status, **facts)


def healthy(name, *arguments, program=None, **facts):
    return Scenario(name, f"healthy/{program or name}.py", arguments, **facts)


def model_state(device, optimizer, precision, tied=False):
    name = f"state_{device}_{optimizer}_{precision}" + "_tied" * tied
    arguments = ("--device", device, "--optimizer", optimizer, "--precision", precision)
    place = "cpu" if device == "cpu" else "cuda:0"
    return Scenario(name, "model_state.py", arguments + ("--tied",) * tied, device=place, steps=6)


def fft_library():
    return cuda_program("cuda_library.c", "-shared", "-fPIC", "-lcuda", name="libcufft.so.11")


# fmt: off
SICK = [
    # Leaks. A row named _early is the same job on the same device, stopped before its OOM.
    sick("loss_history", 1000, capacity_mib=1024, cause="leak", finding="leak"),
    sick("loss_history_early", 40, program="loss_history", capacity_mib=1024, finding="leak",
         steps=40),
    sick("running_sum", capacity_mib=1024, cause="leak", finding="leak", advice="list or a sum"),
    sick("loss_list", finding="leak", harmless=True, steps=300),
    sick("concatenated_predictions", 1000, capacity_mib=1024, cause="leak", finding="leak"),
    sick("concatenated_predictions_early", 50, program="concatenated_predictions",
         capacity_mib=1024, finding="leak", steps=50),
    sick("session_store", 2000, capacity_mib=1024, cause="leak", finding="leak"),
    sick("session_store_early", 120, program="session_store", capacity_mib=1024, finding="leak",
         steps=120),
    sick("evaluation_samples", capacity_mib=2048, finding="leak", steps=150),
    sick("forward_hook", capacity_mib=2048, finding="leak", steps=70),
    sick("accumulated_outputs", capacity_mib=2048, finding="leak", steps=40),
    sick("cpu_snapshots", device="cpu", finding="leak", steps=60),
    sick("evaluation_after_training", capacity_mib=1024, cause="leak", finding="leak", steps=12),
    sick("trainer_predictions", overlay="accelerate", capacity_mib=1024, cause="leak",
         finding="leak", advice="preprocess_logits_for_metrics", steps=6),
    sick("inference_with_graphs", capacity_mib=1024, cause="leak", finding="leak"),
    sick("returned_result", finding="leak", steps=30),
    sick("bare_list", finding="leak", steps=40),
    sick("hidden_state", finding="leak", advice="`state` is made from its own", steps=25),
    sick("running_mean", finding="leak", advice="`smoothed` is made from its own", steps=30),
    sick("tf_eager_outputs", 1000, env="tf", capacity_mib=1024, cause="leak", finding="leak"),
    sick("tf_eager_outputs_early", 50, program="tf_eager_outputs", env="tf", capacity_mib=1024,
         finding="leak", steps=50),
    sick("keras_callback", env="tf", capacity_mib=2048, finding="leak", steps=60),
    sick("jax_metrics", 1000, env="jax", capacity_mib=1024, cause="leak", finding="leak"),
    sick("jax_metrics_early", 50, program="jax_metrics", env="jax", capacity_mib=1024,
         finding="leak", steps=50),
    # Memory that outlives its use.
    sick("reference_cycles", capacity_mib=2048, finding="garbage_collector", steps=300),
    sick("validation_with_grad", capacity_mib=2048, finding="missing_no_grad", steps=36),
    sick("validation_with_grad_oom", program="validation_with_grad", capacity_mib=640,
         cause="capacity", finding="missing_no_grad"),
    sick("graphs_before_training", capacity_mib=1024, cause="capacity", finding="missing_no_grad"),
    sick("retry_in_except", capacity_mib=1024, cause="capacity", finding="held_after_oom"),
    sick("offload_stream", capacity_mib=2048, finding="record_stream", steps=20),
    # The allocator's cache.
    sick("pinned_segments", capacity_mib=1024, cause="fragmentation", finding="fragmentation"),
    sick("varying_lengths", capacity_mib=4096, finding="fragmentation", steps=80),
    sick("stream_used_once", capacity_mib=3072, finding="stranded_cache", steps=40),
    sick("graph_per_shape", capacity_mib=2048, finding="graph_pools"),
    sick("empty_cache_each_step", finding="churn", steps=80),
    sick("alternating_stages", capacity_mib=1024, finding="retries", steps=25),
    # Too much for the device, or nearly.
    sick("batch_too_large", capacity_mib=2048, cause="capacity"),
    sick("batch_too_large_expandable", program="batch_too_large", capacity_mib=2048,
         variables=EXPANDABLE, cause="capacity"),
    sick("deep_first_forward", capacity_mib=1024, cause="capacity"),
    sick("second_step", capacity_mib=1024, cause="capacity"),
    sick("model_too_large", capacity_mib=4096, cause="capacity"),
    sick("long_generation", 2000, capacity_mib=768, cause="capacity"),
    sick("long_generation_later", 30, 50, 20, 2000, program="long_generation", capacity_mib=768,
         cause="capacity"),
    sick("long_batch", capacity_mib=1024, cause="capacity", finding="spike"),
    sick("long_batch_survived", program="long_batch", capacity_mib=3072, finding="spike", steps=40),
    sick("crowded_scene", capacity_mib=3072, finding="spike", steps=60),
    sick("compiled_scratch", env="jax", capacity_mib=1024, cause="limit",
         advice="A compiled function takes"),
    sick("jax_first_step", env="jax", capacity_mib=1024, cause="capacity",
         advice="A compiled function takes"),
    sick("nearly_full", capacity_mib=968, finding="headroom", steps=25),
    # Outside the allocator.
    sick("plan_cache", fft_library, 200, capacity_mib=1024, cause="outside_allocator",
         finding="outside_allocator"),
    sick("plan_cache_early", fft_library, 35, program="plan_cache", capacity_mib=1024,
         finding="outside_allocator", steps=35),
    sick("raw_scratch", capacity_mib=2048, finding="outside_allocator", steps=80),
    sick("host_log", finding="host_growth", steps=80),
    sick("tf_retracing", env="tf", finding="host_growth"),
]
# fmt: on

HEALTHY = [
    healthy("hf_trainer", overlay="accelerate", steps=30),
    healthy("hf_generate", device="cpu"),
    healthy("kv_cache", 60, 120, 40, 90),
    healthy("kv_cache_once", 200, program="kv_cache"),
    healthy("replay_buffer"),
    healthy("warming_cache", steps=300),
    healthy("feature_cache", steps=160),
    healthy("batch_size_search", capacity_mib=2048),
    healthy("accumulation", steps=32),
    healthy("activation_checkpointing", steps=20),
    healthy("reentrant_checkpointing", "reentrant", program="activation_checkpointing", steps=20),
    healthy("ema_weights", steps=80),
    healthy("inference_server", steps=200),
    healthy("no_loop", steps=0),
    healthy("epoch_metrics", steps=96),
    healthy("adversarial", steps=50),
    healthy("cross_validation", device="cpu", steps=160),
    healthy("preloaded_shards", steps=30),
    healthy("fine_tuning", steps=60),
    healthy("saliency"),
    healthy("plain_sgd", steps=8),
    healthy("sampling_loop", steps=250),
    healthy("keras_fit", env="tf", steps=60),
    healthy("tf_compiled_loop", env="tf", steps=6),
    healthy("jax_loop", env="jax", steps=60),
]

# Each prints the bytes of its parameters, buffers, gradients and optimizer state, as JSON.
MODEL_STATE = [
    *(
        model_state("cuda", optimizer, precision)
        for optimizer in ("sgd", "momentum", "adamw")
        for precision in ("fp32", "autocast", "bf16")
    ),
    model_state("cuda", "adamw", "fp32", tied=True),
    model_state("cuda", "momentum", "autocast", tied=True),
    model_state("cpu", "sgd", "fp32"),
    model_state("cpu", "momentum", "bf16"),
    model_state("cpu", "adamw", "fp32", tied=True),
    model_state("cpu", "adamw", "autocast"),
]

SCENARIOS = {scenario.name: scenario for scenario in SICK + HEALTHY + MODEL_STATE}


class Recorder:
    """Records scenarios, one at a time. Use it in a `with`.

    Importing PyTorch costs more than most of these programs do, so they are forked from a process
    that has imported it and recorded nothing. Each is a session of its own on a device of its own.
    Only its recorded command line, `python -m runpy`, and runpy's outer frames tell it from a
    plain run.
    """

    def __init__(self, fork=True):
        self.fork, self.server = fork, None
        # The recorder reads its directory before the fork, so jobs run here and are moved after.
        self.stage = Workspace(Path(tempfile.mkdtemp(prefix="stormlog-scenarios-")))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.server:
            with self.server:
                os.killpg(self.server.pid, signal.SIGKILL)
        shutil.rmtree(self.stage.path)

    def record(self, scenario, work):
        """Runs it in this workspace, checks its exit status and returns the finished process."""
        program = PROGRAMS / scenario.program
        arguments = [str(word() if callable(word) else word) for word in scenario.arguments]
        # A framework may read its variables when it is imported.
        if self.fork and scenario.env == "torch" and not scenario.variables:
            result = self.run_forked(scenario, work, program, arguments)
        else:
            capacity = scenario.capacity_mib * MIB
            command = simgpu("python", program, *arguments, env=scenario.env, capacity=capacity)
            variables = VARIABLES | overlay_variables(scenario) | scenario.variables
            result = work.run(command, None, variables=variables)
        assert result.returncode == scenario.status, f"{scenario.name}: {result.stderr}"
        assert "is not modelled" not in result.stderr, f"{scenario.name}: {result.stderr}"
        return result

    def run_forked(self, scenario, work, program, arguments):
        if not self.server:
            variables = VARIABLES | {"PYTHONPATH": ROOT / "test" / "e2e" / "forkserver"}
            self.server = self.stage.start(
                simgpu("python", "-B", "-m", "runpy"),
                variables=variables,
                stderr=None,
                start_new_session=True,
            )
        variables = overlay_variables(scenario) | {
            "SIMGPU_ID": str(random.SystemRandom().getrandbits(62)),
            "SIMGPU_CAPACITY": str(scenario.capacity_mib * MIB),
        }
        job = {"program": str(program), "arguments": arguments, "variables": variables}
        print(json.dumps(job), file=self.server.stdin, flush=True)
        assert select.select([self.server.stdout], [], [], 600)[0], f"{scenario.name} hangs"
        status = int(self.server.stdout.readline())
        shutil.copytree(self.stage.path, work.path, dirs_exist_ok=True)
        shutil.rmtree(self.stage.out, ignore_errors=True)
        stdout, stderr = ((work.path / name).read_text() for name in ("stdout", "stderr"))
        return subprocess.CompletedProcess([program, *arguments], status, stdout, stderr)


def overlay_variables(scenario):
    if not scenario.overlay:
        return {}
    (packages,) = prefix(scenario.overlay).glob("lib/python3*/site-packages")
    return {"PYTHONPATH": str(packages)}
