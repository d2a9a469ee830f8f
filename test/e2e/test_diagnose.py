"""stormlog-diagnose: one folder that says everything about a session, anywhere."""

import json
import os
import platform
import shutil
import signal

import jsonschema
import pytest
from gates import LEAK_LINE, PEAK, as_json, job, record
from harness import MIB, SCHEMA, place, simgpu, tool_path

VIEWS = ["manifest.json", "environment.json", "timeline.json", "report.json"]
FATAL = "tensors.fail(1 << 50)\nraise SystemExit(1)\n"


def read(work, name, bundle="bundle"):
    return json.loads((work.path / bundle / name).read_text())


def test_a_healthy_session_gets_every_part_and_exits_0(work):
    record(work)
    assert "No memory problems" in work.tool("diagnose", "-o", "bundle/").stdout
    bundle = work.path / "bundle"
    assert sorted(read(work, "manifest.json")["files"]) == sorted(os.listdir(bundle))
    report = read(work, "report.json")
    assert (report["verdict"]["status"], report["findings"]) == ("pass", [])
    jsonschema.validate(report["payload"], SCHEMA)
    assert report["payload"] == work.analyze("--top", "20")
    (process,) = read(work, "timeline.json")["processes"]
    assert max(point["live_bytes"] for point in process["pools"][0]["points"]) == PEAK
    environment = read(work, "environment.json")
    assert environment["system"]["kernel"] == platform.release()
    assert environment["recorded_processes"][0]["facts"]["python"] == platform.python_version()
    assert "peak 100.0 MiB" in (bundle / "summary.txt").read_text()


def test_a_finding_exits_3_and_points_at_its_evidence(work):
    record(work, job(leak=MIB))
    assert f"train.py:{LEAK_LINE}" in work.tool("diagnose", "-o", "bundle", status=3).stdout
    report = read(work, "report.json")
    assert (report["verdict"]["status"], report["verdict"]["exit_code"]) == ("findings", 3)
    (finding,) = report["findings"]
    _, payload, key, index = finding["evidence"][0]["pointer"].split("/")
    assert place(report[payload][key][int(index)]["sites"][0]) == ("train.py", LEAK_LINE)
    assert read(work, "manifest.json")["risk_detected"] and report["recommendations"]


def test_it_has_the_id_of_the_segments_and_of_the_oom_bundle(work):
    record(work, job() + FATAL, status=1)
    work.tool("oom", status=3)
    (session,) = [path for path in work.out.iterdir() if path.is_dir()]
    (oom_bundle,) = session.glob("oom-*")
    record(work)
    work.tool("diagnose", "--session-id", session.name[:8], "-o", "bundle", status=3)
    assert {read(work, name)["session_id"] for name in VIEWS} == {session.name}
    assert read(work, "manifest.json", oom_bundle)["session"] == session.name
    work.clear()
    verdict = as_json(work, "oom", "bundle", status=3)
    assert (verdict["session"]["id"], verdict["ooms"][0]["fatal"]) == (session.name, True)


def test_a_killed_session_is_whole_in_its_bundle(work):
    record(work, job() + "import os\nos.kill(os.getpid(), 9)", status=-signal.SIGKILL)
    manifest = as_json(work, "diagnose")
    assert manifest["session_status"] == "interrupted"
    before = work.process()
    work.clear()
    after = work.process(manifest["path"])
    assert (after["pools"], after["events"]) == (before["pools"], before["events"])


def test_a_small_bundle_keeps_the_peak_and_the_oom(work):
    churn = "tensors.churn(40000)\n"
    record(work, job() + churn + "tensors.fail(1 << 50)\n" + churn * 2, STORMLOG_MAX_SIZE="4M")
    sizes = [segment.stat().st_size for segment in work.segments()]
    cap = sum(sizes) - min(sizes[:-1])
    manifest = as_json(work, "diagnose", "-o", "bundle", "--max-size", cap, status=3)
    copies = list((work.path / "bundle").rglob("*.slog"))
    assert len(sizes) - len(copies) == manifest["omitted_segments"] > 0
    assert sum(copy.stat().st_size for copy in copies) <= cap
    report = work.analyze("bundle")
    assert (report["processes"][0]["pools"][0]["peak_bytes"], len(report["ooms"])) == (PEAK, 1)
    assert "recording" not in as_json(work, "diagnose", "--max-size", "0", status=3)["files"]


@pytest.mark.unsanitized
def test_with_no_recording_it_describes_the_machine(work):
    command = simgpu(tool_path("diagnose"), "-o", "bundle", devices=2, capacity="3G")
    assert "No recording" in work.run(command, preload=False).stdout
    installed = read(work, "environment.json")["installed"]
    assert [device["total_bytes"] for device in installed["devices"]] == [3 << 30] * 2
    assert installed["frameworks"]["pytorch"]["version"]
    assert "cuda:1" in (work.path / "bundle" / "summary.txt").read_text()
    assert len({read(work, name)["session_id"] for name in VIEWS}) == 1


def test_duration_0_leaves_a_recording_alone(work):
    record(work, job(leak=MIB))
    manifest = as_json(work, "diagnose", "--duration", "0")
    assert manifest["session_status"] is None and "recording" not in manifest["files"]
    assert "stormlog-run" in work.tool("diagnose", "--duration", "5", status=2).stderr


def test_nothing_is_overwritten_and_nothing_is_left_half_made(work):
    record(work)
    first, second = (as_json(work, "diagnose")["path"] for _ in range(2))
    assert second == f"{first}-2"
    shutil.rmtree(work.path / second)
    before = sorted(work.path.rglob("*"))
    assert "not empty" in work.tool("diagnose", "-o", first, status=1).stderr
    assert "nowhere" in work.tool("diagnose", "nowhere", status=5).stderr
    assert sorted(work.path.rglob("*")) == before
