import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.services import ROOT, missing_service
from tests.support.shop import ORDERS, WRONG_REVENUE, recorded, write_workspace_file

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def test_actionlint_passes_the_action_and_its_example(tmp_path):
    if not shutil.which("actionlint"):
        missing_service("install actionlint to check the GitHub Action")
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    example = (ROOT / "docs/examples/github-workflow.yml").read_text()
    (workflows / "example.yml").write_text(example.replace("your-organization/assay@main", "./"))
    # It reads an action's metadata but not its steps, so those are also given as a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    linted = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_the_step_reports_a_failure_and_logs_no_value(install, tmp_path):
    step = ACTION["runs"]["steps"][-1]
    file = write_workspace_file(tmp_path, "$(a b).yaml", agent=recorded(ORDERS, WRONG_REVENUE))
    summary, outputs = tmp_path / "summary", tmp_path / "outputs"
    variables = (
        install.variables
        | dict.fromkeys(step["env"], "")
        | {
            "FILE": str(file),
            "COMMIT": "abc1234",
            "RUNNER_TEMP": str(tmp_path),
            "GITHUB_STEP_SUMMARY": str(summary),
            "GITHUB_OUTPUT": str(outputs),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }
    )
    ran = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", step["run"]],
        env=variables,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 1, ran.stderr
    assert summary.read_text().startswith("## Assay: 1 failure\n")
    assert "440.5" not in ran.stdout + ran.stderr
    assert Path(outputs.read_text().split("junit=")[1].strip()).exists()
