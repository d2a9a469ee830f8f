"""Jobs of many ranks, under the real launchers and under Slurm's variables."""

import json
import os
import pty
import resource
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from harness import (
    MIB,
    PRELOAD,
    PROGRAMS,
    ROOT,
    SCHEMA,
    compiled,
    line_of,
    place,
    simgpu,
    tensors_program,
    tensors_variables,
    tool_path,
)

TORCHRUN_VARIABLES = {"GLOO_SOCKET_IFNAME": "lo", "PET_LOCAL_ADDR": "127.0.0.1"}
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca oob_tcp_if_include lo".split()
)


def on_host(name, skew=0):
    shim = compiled("another_host.c", "-shared", "-fPIC", name="another_host.so")
    return {"LD_PRELOAD": f"{PRELOAD} {shim}", "FAKE_HOST": name, "FAKE_SKEW": skew}


def light_rank(plans):
    return [sys.executable, PROGRAMS / "light_rank.py", json.dumps(plans)]


def run_together(work, jobs):
    started = [work.start(command, variables=variables) for command, variables in jobs]
    for process in started:
        process.communicate(timeout=300)
    return [process.returncode for process in started]


def srun(work, plans, ranks=range(8), world=8, more=lambda rank: {}):
    step = {"SLURM_JOB_ID": 77, "SLURM_STEP_ID": 0, "SLURM_NTASKS": world}
    jobs = [
        (light_rank(plans), tensors_variables(**step, SLURM_PROCID=r, **more(r))) for r in ranks
    ]
    run_together(work, jobs)


def torchrun(*arguments):
    return simgpu("torchrun", *arguments, devices=2, capacity="1G")


def findings(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def test_the_earliest_and_the_worst_rank_are_told_from_those_that_died_as_a_result(work):
    plans = {
        "all": {"status": 1},
        "2": {"leaks_from": 5},
        "5": {"leaks_from": 20, "leak_mib": 16, "fails_in": 35},
    }
    srun(work, plans, ranks=[0, 1, 2, 3, 4, 5, 7])
    report = work.analyze()
    jsonschema.validate(report, SCHEMA)
    ranks = report["ranks"]
    assert [ranks["earliest"][key] for key in ("rank", "kind", "step")] == [2, "leak", 5]
    assert [ranks["worst"][key] for key in ("rank", "kind", "step")] == [5, "oom", 35]
    assert (ranks["casualties"], ranks["missing"]) == ([0, 1, 2, 3, 4, 7], [6])
    text = work.tool("analyze").stdout
    assert "Died as a result: ranks 0-4,7" in text
    assert "Missing: rank 6" in text


def test_identical_findings_fold_and_an_outlier_gets_its_line(work):
    srun(work, {"all": {"leaks_from": 1}, "7": {"leaks_from": 99}, "3": {"extra": 1, "worker": 1}})
    report = work.analyze()
    assert work.tool("analyze").stdout.count("(leak, cpu, ranks 0-6)") == 1
    (outlier,) = findings(report, "rank_outlier")
    assert outlier["rank"] == 3
    assert place(outlier["sites"][0]) == ("light_rank.py", line_of("light_rank.py", "# extra"))
    table = report["ranks"]["table"]
    assert [row["workers"] for row in table] == [0, 0, 0, 1, 0, 0, 0, 0]
    assert table[7]["peak_bytes"] == (64 + 8 + 1) * MIB


def test_a_healthy_job_has_no_first_cause(work):
    srun(work, {}, ranks=range(4), world=4)
    report = work.analyze()
    assert (report["findings"], report["ranks"]["earliest"], report["ranks"]["casualties"]) == (
        [],
        None,
        [],
    )


def test_hosts_with_different_clocks_are_compared_by_step(work):
    def more(rank):
        return on_host(f"node{rank}", skew=3600 * rank) | {"STORMLOG_DIR": f"copy{rank}"}

    srun(work, {"0": {"fails_in": 30}, "1": {"fails_in": 12}}, range(2), 2, more)
    report = work.analyze("copy0", "copy1")
    assert [oom["rank"] for oom in report["ooms"]] == [0, 1]
    assert report["ranks"]["worst"]["rank"] == 1
    assert "(rank 1," in work.tool("oom", "copy0", "copy1", status=3).stdout.splitlines()[0]


def test_parts_that_cannot_be_joined_with_confidence_stay_apart_with_a_hint(work):
    meeting = {"MASTER_ADDR": "node0", "MASTER_PORT": 29500, "WORLD_SIZE": 2}
    for rank in range(2):
        variables = tensors_variables(**meeting, RANK=rank, **on_host(f"node{rank}", 600 * rank))
        work.run(light_rank({}), variables=variables)
    assert len(work.sessions()) == 2
    ranks = work.analyze()["ranks"]
    assert ranks["missing"] == [0]
    assert "--join" in ranks["hint"]
    assert [row["rank"] for row in work.analyze("--join")["ranks"]["table"]] == [0, 1]


def test_mpirun_records_a_job_and_then_analyses_it_with_the_same_result(work):
    plans = {"all": {"leaks_from": 1}, "4": {"extra": 1, "worker": 1}, "2": {"leak_mib": 2}}
    for _ in range(2):
        work.run([*MPIRUN, "-n", 6, *light_rank(plans)], variables=tensors_variables())
    assert [len(session["processes"]) for session in work.sessions()] == [7, 7]

    summarise = [tool_path("analyze"), "--shard", "launcher", "--format", "summary"]
    work.run([*MPIRUN, "-n", 4, *summarise, "-o", "part-%t.summary"], preload=False)
    parts = sorted(work.path.glob("part-*.summary"))
    assert len(parts) == 4
    assert all(part.stat().st_size < 64 << 10 for part in parts)
    whole, text = work.analyze(), work.tool("analyze").stdout
    shutil.rmtree(work.out)
    assert work.analyze(*parts) == whole
    assert work.tool("analyze", *parts).stdout == text
    assert work.analyze(*parts[:3])["ranks"]["missing"] == [3]

    parts[0].write_text(parts[0].read_text()[:-20])
    assert "a summary that is cut short" in work.tool("analyze", *parts).stderr


def test_a_summary_keeps_the_verdict_of_an_oom(work):
    srun(work, {"1": {"leaks_from": 1, "fails_in": 30}}, range(2), 2)
    work.tool("analyze", "--format", "summary", "-o", "all.summary")
    whole, merged = work.analyze(), work.analyze("all.summary")
    whole["ooms"][0]["last_events"] = []
    assert (merged["ooms"], merged["ranks"]) == (whole["ooms"], whole["ranks"])


def test_a_summary_of_the_first_version_opens(work):
    report = work.analyze(ROOT / "test" / "fixtures" / "summary-1")
    assert [row["peak_bytes"] for row in report["ranks"]["table"]] == [73 * MIB, 84 * MIB]
    assert (report["ranks"]["worst"]["rank"], report["ranks"]["worst"]["step"]) == (1, 12)
    assert findings(report, "leak")[0]["figures"]["bytes_per_step"] == MIB


def test_1024_ranks_open_with_few_descriptors_and_a_progress_bar(work):
    program = tensors_program("one_tensor.c")

    def run(rank):
        work.run([program], variables={"STORMLOG_SESSION": "big", "RANK": rank, "WORLD_SIZE": 1024})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(run, range(1024)))
    terminal, other_end = pty.openpty()
    result = work.run(
        [tool_path("analyze"), "--format", "json", "--top", "1"],
        preload=False,
        stderr=other_end,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )
    assert len(json.loads(result.stdout)["ranks"]["table"]) == 1024
    assert b"of 1024 processes" in os.read(terminal, 4096)
    os.close(terminal)
    os.close(other_end)
    result = work.tool("analyze")
    assert len(result.stdout.splitlines()) < 60
    assert result.stderr == ""


def test_torchrun_ranks_on_each_others_gpu_and_a_jump_at_a_collective(work):
    job = [PROGRAMS / "distributed.py", "checkpoint_on_gpu_0", "gather"]
    work.run(torchrun("--standalone", "--nproc-per-node", "2", *job), variables=TORCHRUN_VARIABLES)
    report = work.analyze()
    (visit,) = findings(report, "wrong_device")
    assert (visit["rank"], visit["device"], visit["bytes"]) == (1, "cuda:0", 16 * MIB)
    assert visit["sites"][0]["line"] == line_of("distributed.py", "# before set_device")
    jumps = findings(report, "collective_jump")
    assert sorted((jump["rank"], jump["first_step"]) for jump in jumps) == [(0, 20), (1, 20)]
    assert jumps[0]["sites"][0]["line"] == line_of("distributed.py", "# gathers")


def test_two_torchrun_agents_and_an_elastic_restart_are_one_session(work):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"--nnodes 2 --max-restarts 3 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:{port}"
    command = torchrun(*options.split(), PROGRAMS / "distributed.py", "leak")
    # In a store that outlasts the restart, gloo can find the address of a peer that is dead.
    variables = TORCHRUN_VARIABLES | {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": 1}
    assert run_together(work, [(command, variables)] * 2) == [0, 0]
    (session,) = work.sessions()
    assert session["status"] == "completed"
    report = work.analyze()
    ranks = report["ranks"]
    assert (ranks["attempt"], ranks["casualties"]) == (0, [0])
    again = [row for row in ranks["table"] if row["status"] == "completed"]
    assert [(row["rank"], row["attempt"]) for row in again] == [
        (r, ranks["attempts"] - 1) for r in (0, 1)
    ]
    assert (ranks["worst"]["rank"], ranks["earliest"]["kind"]) == (1, "leak")
    assert report["ooms"][0]["sites"][0]["line"] == line_of("distributed.py", "# leaks")


@pytest.mark.parametrize("shard", ["4/4", "one", "1/2x", "launcher"])
def test_a_mistaken_shard_is_a_usage_error(work, shard):
    assert f"--shard {shard}: " in work.tool("analyze", "--shard", shard, status=2).stderr
