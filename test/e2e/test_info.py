"""stormlog-info, against the simulated GPU and what the recorder then does."""

import json
import shutil
import subprocess
import sys

import pytest
from harness import GIB, LIBRARY, MIB, ROOT, prefix, python, simgpu, tool_path
from test_hip import hip_library

INFO = tool_path("info")
AS_JSON = ("--format", "json")


def info(work, *arguments, **variables):
    return json.loads(work.tool("info", *AS_JSON, *arguments, variables=variables).stdout)


def statuses(report):
    return {name: hook["status"] for name, hook in report["hooks"].items()}


def library_in(folder, name, source):
    (folder / "library.c").write_text(source)
    subprocess.run(["cc", "-shared", "-fPIC", "library.c", "-o", name], cwd=folder, check=True)


def test_preload_prints_only_the_library(work):
    assert work.tool("info", "--preload").stdout == f"{LIBRARY.resolve()}\n"


@pytest.mark.parametrize("env", ["torch", "torch-old"])
def test_what_it_foresees_is_what_a_job_records(work, env):
    command = simgpu(INFO, *AS_JSON, env=env, devices=2, capacity="3G")
    report = json.loads(work.run(command, preload=False).stdout)
    assert not work.out.exists()
    assert [(each["device"], each["total_bytes"]) for each in report["devices"]] == [
        ("cuda:0", 3 * GIB),
        ("cuda:1", 3 * GIB),
    ]
    assert report["driver"]["cuda"] == "13.2"
    script = "import torch; torch.empty(1, device='cuda'); print(torch.__version__.split('+')[0])"
    version = work.run(simgpu("python", "-c", script, env=env)).stdout.strip()
    facts = work.process()["facts"]
    assert report["frameworks"]["pytorch"]["version"] == version
    assert report["python"]["version"] == facts["python"]
    assert report["devices"][0]["uuid"] == facts["cuda.0.uuid"]
    foreseen = {name for name, status in statuses(report).items() if status == "attaches"}
    assert foreseen == {"preload", "cuda", "python", "pytorch"}
    assert {facts[f"hook.{name}"] for name in foreseen - {"preload"}} == {"attached"}


def test_it_does_not_even_initialise_the_driver(work):
    library_in(
        work.path,
        "libcuda.so.1",
        "#include <stdio.h>\n"
        "int cuDriverGetVersion(int *version) { *version = 12040; return 0; }\n"
        'int cuInit(unsigned flags) { return !fopen("initialised", "w"); }\n',
    )
    assert info(work, LD_LIBRARY_PATH=work.path)["driver"]["cuda"] == "12.4"
    assert not (work.path / "initialised").exists()


def test_a_driver_that_crashes_costs_only_its_answer(work):
    library_in(
        work.path,
        "libcuda.so.1",
        "#include <signal.h>\nint cuDriverGetVersion(int *v) { *v = 12040; return 0; }\n"
        "int nvmlInit_v2(void) { return raise(SIGKILL); }",
    )
    shutil.copy(work.path / "libcuda.so.1", work.path / "libnvidia-ml.so.1")
    hook = info(work, LD_LIBRARY_PATH=work.path)["hooks"]["cuda"]
    assert "crashed" in hook["detail"] and "nvidia-smi" in hook["advice"]


def test_it_lists_amd_devices(work):
    report = info(work, LD_LIBRARY_PATH=hip_library().parent)
    assert report["devices"][-1] == {
        "device": "hip:1",
        "name": "Simulated AMD GPU 1",
        "uuid": "GPU-0123456789abcde1",
        "total_bytes": 256 * MIB,
    }
    assert (report["driver"]["hip"], statuses(report)["hip"]) == ("6.2", "attaches")


def test_it_works_with_no_python_and_no_gpu(work):
    command = simgpu("env", f"PATH={work.path}", INFO, "-o", "info.txt", env="cuda-13", devices=0)
    assert not work.run(command, preload=False).stdout
    rows = [line.split() for line in (work.path / "info.txt").read_text().splitlines()]
    assert ["Devices", "none"] in rows and ["Python", "none"] in rows
    assert any("--python" in row for row in rows)


def test_a_python_that_does_not_run_is_an_error(work):
    assert "/bin/true: " in work.tool("info", "--python", "/bin/true", status=1).stderr
    work.tool("info", "operand", status=2)


def test_an_unknown_framework_is_not_imported_and_gets_advice(work):
    for package, library in ("torch", "lib/libc10.so"), ("tensorflow", "libtensorflow_cc.so.2"):
        path = work.path / "odd [1]" / package / library
        path.parent.mkdir(parents=True)
        path.write_bytes(LIBRARY.read_bytes()[:5000])
        (work.path / "odd [1]" / package / "__init__.py").write_text("open('imported', 'w')")
    report = info(work, "--python", sys.executable, PYTHONPATH=work.path / "odd [1]")
    for name in "pytorch", "tensorflow":
        assert report["hooks"][name]["status"] == "fails" and report["hooks"][name]["advice"]
    assert not (work.path / "imported").exists()


def test_it_finds_the_allocators_of_tensorflow_and_jax(work):
    assert statuses(info(work, "--python", python("tf")))["tensorflow"] == "attaches"
    report = info(work, "--python", python("jax"))
    assert statuses(report)["xla"] == "attaches"
    pins = (ROOT / "test" / "envs" / "jax.txt").read_text().splitlines()
    assert f"jax=={report['frameworks']['jax']['version']}" in pins


def test_jax_without_a_plugin_has_its_cpu_backend(work):
    (packages,) = prefix("jax").glob("lib/python3*/site-packages")
    for name in "jax", "jaxlib":
        (work.path / name).symlink_to(packages / name)
    hook = info(work, "--python", python("tools"), PYTHONPATH=work.path)["hooks"]["xla"]
    assert hook["status"] == "attaches" and "no GPU plugin" in hook["detail"]


@pytest.mark.parametrize(
    ("variable", "value", "status"),
    [
        ("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync", "partly"),
        ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1", "partly"),
        ("STORMLOG_DISABLE", "1", "off"),
    ],
)
def test_it_heeds_the_environment(work, variable, value, status):
    report = info(work, "--python", python("torch"), **{variable: value})
    assert statuses(report)["pytorch"] == status


def test_a_wrapper_that_drops_the_preload_is_noticed(work):
    wrapper = work.path / "python"
    wrapper.write_text(f'#!/bin/sh\nunset LD_PRELOAD\nexec {sys.executable} "$@"\n')
    wrapper.chmod(0o755)
    found = statuses(info(work, "--python", wrapper))
    assert (found["preload"], found["python"]) == ("fails", "fails")


def test_a_missing_library_is_named(work):
    (work.path / "bin").mkdir()
    tool = shutil.copy(INFO, work.path / "bin")
    assert "lib/libstormlog.so: not found" in work.run([tool, "--preload"], 1, False).stderr
    assert statuses(json.loads(work.run([tool, *AS_JSON], 0, False).stdout))["preload"] == "fails"
