"""The simulated GPU behaves as a real one does, wherever the other tests rely on that."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
SIMGPU = TESTS / "simgpu"
CHECKS = TESTS / "sim" / "checks"
SMALL_MACHINE = ("--devices", "2", "--capacity", "1G", "--context", "10M")
TORCH_ENVS = ("torch", "torch-old")


def run(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def output_of(*command: str | Path, **variables: str) -> str:
    result = run(*command, **variables)
    assert result.returncode == 0, result.stderr
    # CUPTI, which torch.profiler may start, asks for the export tables and does without them.
    assert set(re.findall(r"simgpu: (.*) is not modelled", result.stderr)) <= {"cuGetExportTable"}
    return result.stdout.strip()


def simgpu(env: str) -> tuple[str | Path, ...]:
    return (SIMGPU, "--env", env, *SMALL_MACHINE)


def compile_check(name: str, env: str, folder: Path, *flags: str) -> Path:
    prefix = output_of(TESTS / "setup-env", env)
    libraries = output_of(SIMGPU, "--env", env, "--print-lib-dir")
    program = folder / name
    compiler = ("cc", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-isystem{prefix}/include")
    output_of(*compiler, CHECKS / f"{name}.c", "-o", program, f"-L{libraries}", *flags, "-ldl")
    return program


@pytest.fixture(scope="module")
def driver(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("driver")
    return compile_check("driver", "cuda-13", folder, "-lcuda", "-lnvidia-ml")


@pytest.mark.parametrize(
    "check", ["lookup", "legacy", "contexts", "virtual_memory", "killed_process"]
)
def test_driver_keeps_its_documented_contract(driver: Path, check: str) -> None:
    output_of(*simgpu("cuda-13"), driver, check)


def test_unmodelled_function_fails_loudly(driver: Path) -> None:
    result = run(*simgpu("cuda-13"), driver, "unmodelled")
    assert (result.returncode, result.stderr) == (0, "simgpu: cuMulticastCreate is not modelled\n")


def test_addresses_are_shuffled_by_the_seed(driver: Path) -> None:
    first, again, other = (
        output_of(*simgpu("cuda-13"), driver, "addresses", SIMGPU_SEED=seed).split()
        for seed in "112"
    )
    assert first == again != other
    assert first not in (sorted(first), sorted(first, reverse=True))


@pytest.mark.parametrize(
    ("launcher", "visible", "used_mebibytes"),
    [((), "0", "610 0"), ((), "1,0", "0 610"), (("env", "-u", "SIMGPU_ID"), "0", "0 0")],
    ids=["nested", "visible-devices", "separate"],
)
def test_only_one_calls_processes_share_devices(
    driver: Path, launcher: tuple[str, ...], visible: str, used_mebibytes: str
) -> None:
    observer = shlex.join(map(str, (*launcher, SIMGPU, "--env", "cuda-13", driver, "usage")))
    variables = {"WHILE_HOLDING": observer, "CUDA_VISIBLE_DEVICES": visible}
    assert output_of(*simgpu("cuda-13"), driver, "hold", **variables) == used_mebibytes


@pytest.mark.parametrize("env", ["cuda-11", "cuda-12", "cuda-13"])
@pytest.mark.parametrize("flags", [(), ("-DCUDA_API_PER_THREAD_DEFAULT_STREAM",)], ids=str)
def test_runtime_allocates_through_the_driver(
    env: str, flags: tuple[str, ...], tmp_path: Path
) -> None:
    program = compile_check("runtime", env, tmp_path, "-lcudart", *flags)
    libraries = Path(output_of(SIMGPU, "--env", env, "--print-lib-dir"))
    copy = shutil.copy(libraries / "libcudart.so", tmp_path / "libcudart-copy.so")
    assert "libcuda.so" not in output_of("readelf", "--dynamic", copy)
    for check in ("allocations", "pools", "two_runtimes"):
        output_of(*simgpu(env), program, check, SECOND_RUNTIME=str(copy))


@pytest.mark.parametrize("env", ["cuda-11", "cuda-12", "cuda-13"])
def test_real_runtime_gets_as_far_as_the_export_tables(env: str, tmp_path: Path) -> None:
    program = compile_check("runtime", env, tmp_path, "-lcudart")
    result = run(*simgpu(env), "--real-runtime", program, "first_call")
    assert result.returncode == 0
    assert "cuGetExportTable is not modelled" in result.stderr


@pytest.mark.parametrize(
    ("size", "size_bytes"),
    [("8G", 8 << 30), ("8GiB", 8 << 30), ("8 gb", 8 << 30), ("1.5g", 3 << 29), ("4096", 4096)],
)
def test_sizes_are_read_as_people_type_them(size: str, size_bytes: int) -> None:
    command = (SIMGPU, "--env", "cuda-13", "--capacity", size, "printenv", "SIMGPU_CAPACITY")
    assert output_of(*command) == str(size_bytes)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--env",
        "--env x true",
        "--devices 17 true",
        "--capacity 8X true",
        "--capacity 9999T true",
    ],
)
def test_misuse_exits_2(arguments: str) -> None:
    result = run(SIMGPU, *arguments.split())
    assert result.returncode == 2 and result.stderr.startswith("simgpu: ")


def test_status_and_signal_are_the_commands_own() -> None:
    assert run(*simgpu("cuda-13"), "sh", "-c", "exit 7").returncode == 7
    assert run(*simgpu("cuda-13"), "sh", "-c", "kill $$").returncode == -signal.SIGTERM


def test_given_preload_stays_first_through_nested_calls() -> None:
    command = (*simgpu("torch-old"), *simgpu("torch"), "printenv", "LD_PRELOAD")
    preloads = output_of(*command, LD_PRELOAD="libm.so.6").split(":")
    assert [Path(path).name for path in preloads] == [
        "libm.so.6",
        "libcudart.so.13",
        "libsimblas.so",
    ]


def run_pytorch(env: str, checks: str, **variables: str) -> None:
    command = (SIMGPU, "--env", env, "--devices", "2", "--capacity", "80G", "python")
    output_of(*command, CHECKS / "pytorch.py", *checks.split(), **variables)


@pytest.mark.parametrize("env", TORCH_ENVS)
def test_pytorch_runs_unmodified(env: str) -> None:
    checks = "values accounting out_of_memory fraction large_tensors_take_no_ram two_devices"
    checks += " record_stream graph history profiler threads gpt2"
    run_pytorch(env, checks + (" memory_pool" if env == "torch" else ""))


@pytest.mark.parametrize("env", TORCH_ENVS)
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"),
        ("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync"),
        ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),
    ],
)
def test_pytorch_runs_with_each_allocator(env: str, variable: str, value: str) -> None:
    run_pytorch(env, "accounting two_devices encoder", **{variable: value})


@pytest.mark.parametrize("env", TORCH_ENVS)
def test_torchrun_ranks_share_a_device(env: str) -> None:
    torchrun = ("torchrun", "--standalone", "--nproc-per-node", "2")
    output_of(SIMGPU, "--env", env, *torchrun, CHECKS / "pytorch.py", "ranks")
