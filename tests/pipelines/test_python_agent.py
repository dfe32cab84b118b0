import sys

import pytest

from evals.execution.tasks import execute_run
from tests.support.api import Api
from tests.support.commands import assay
from tests.support.scripts import numbered_cases
from tests.support.shop import write_workspace_file

AGENTS = """
import asyncio, time

def whole_request(request):
    print("Noise")
    return {"sql": f"SELECT {request['question']}", "build": request["workspace"]}

def by_name(question, user):
    return f"SELECT {question}"

async def awaited(question, **rest):
    await asyncio.sleep(0)
    return {"sql": f"SELECT {question}"}

def raises(request):
    raise SystemExit(0)

def hangs(request):
    time.sleep(5)
"""


@pytest.fixture
def file(db, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "their_agent.py").write_text(AGENTS)

    def file(name, **settings):
        agent = {"kind": "python", "call": f"their_agent:{name}", **settings}
        return write_workspace_file(tmp_path, agent=agent, cases=numbered_cases(3))

    return file


@pytest.mark.parametrize("name", ["whole_request", "by_name", "awaited"])
def test_a_function_is_the_agent(name, file):
    ran = assay("run", file(name), "--json")
    assert (ran.status, ran.json["counts"]["passed"]) == (0, 3)


@pytest.mark.parametrize(("name", "cause"), [("raises", "SystemExit"), ("hangs", "within 0.1 s")])
def test_its_fault_is_no_verdict(name, cause, file):
    ran = assay("run", file(name, timeout=0.1), "--json")
    assert ran.status == 3
    assert cause in ran.json["results"][0]["detail"]


def test_one_that_cannot_be_loaded_is_bad_input(file):
    ran = assay("run", file("absent"))
    assert ran.status == 2
    assert "their_agent:absent cannot be loaded" in ran.err


def test_a_server_neither_takes_nor_runs_one(file, cast, shop):
    olga = Api(cast.olga)
    pushed = {"file": {"workspace": "shop", "agent": {"kind": "python", "call": "os:getcwd"}}}
    assert olga.refusal("POST", "/push/", pushed) == (400, "python_agent")
    assert assay("push", file("by_name")).status == assay("run", file("by_name")).status == 0
    assert olga.refusal("POST", "runs/") == (400, "python_agent")
    assert "only in a local command" in olga.send("POST", "playground/", {"question": "1"}).text
    shop.runs.update(status="running")
    execute_run(shop.runs.get().pk)
    assert "no worker runs a Python agent" in shop.runs.get().stop_reason
