"""The GitHub Actions workflow."""

import re

from harness import ROOT
from installing import run

WORKFLOW = ROOT / ".github/workflows/ci.yml"


def test_actionlint_accepts_it():
    prefix = run(ROOT / "scripts/conda-env", "actionlint", ROOT / "test/envs/actionlint.conda")
    assert run(f"{prefix.splitlines()[-1]}/bin/actionlint", WORKFLOW) == ""


def test_it_calls_every_target_that_ci_does():
    targets = re.search(r"target: \[(.*)\]", WORKFLOW.read_text())[1].split(", ")
    in_ci = re.findall(r"(?m)^make ([a-z][\w-]*)$", (ROOT / ".ci/run").read_text())
    assert set(targets) == {*in_ci, "dist"}
