"""Runs the Python and shell examples of the docs against the demo, on a real server and worker."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.api import grade
from tests.support.model_server import ModelServer
from tests.support.services import ROOT


def examples(page, language):
    text = (ROOT / "docs" / page).read_text()
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    return "\n".join(blocks)


def test_the_examples_of_the_api_the_client_and_graders(install):
    assert install.run("demo", "--no-serve").status == 0
    token = install.run("token", "admin").out
    assert re.fullmatch(r"assay_[\w-]+\n", token)
    with ModelServer([grade(True)]) as model:
        _, url = install.serve(OPENAI_BASE_URL=model.url, ASSAY_MODEL="scripted")
        variables = {
            "ASSAY_URL": url.removesuffix("/admin/"),
            "ASSAY_TOKEN": token.strip(),
            "ASSAY_HOME": str(install.home.parent / "elsewhere"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        }
        for command in (
            ["bash", "-euc", examples("api.md", "sh")],
            [
                sys.executable,
                "-c",
                examples("client.md", "python") + examples("graders.md", "python"),
            ],
        ):
            ran = subprocess.run(
                command, env=variables, capture_output=True, text=True, timeout=120
            )
            assert ran.returncode == 0, ran.stdout + ran.stderr
    assert len(model.requests) == 1
