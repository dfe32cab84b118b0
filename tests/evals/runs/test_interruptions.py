"""Stop, kill and resume, with real processes."""

import select
import signal
import time

import pytest

from tests.support.agent_server import AgentServer, Hang
from tests.support.commands import wait_until
from tests.support.model_server import ModelServer
from tests.support.scripts import http_agent, numbered_cases, on_model, right_answer, verdict
from tests.support.shop import write_workspace_file


@pytest.mark.parametrize("how", ["ctrl-c", "stop"])
def test_stop_does_not_wait_for_a_hanging_model_and_keeps_what_is_done(how, install, tmp_path):
    with ModelServer([verdict(True), Hang]) as model:
        file = write_workspace_file(tmp_path, concurrency=1, **on_model(model))
        process = install.start("run", file, "--json")
        wait_until(lambda: len(model.requests) == 2)
        if how == "stop":
            assert install.run("stop", "shop", 1, "--json").json["status"] == "stopped"
        else:
            process.send_signal(signal.SIGINT)
        asked = time.monotonic()
        select.select([process.stdout], [], [], 60)
        assert time.monotonic() - asked < 2
        ran = install.finish(process)
    assert (ran.status, ran.json["status"]) == (3, "stopped")
    assert ran.json["counts"] == {
        "passed": 1,
        "failed": 0,
        "error": 0,
        "needs_review": 0,
        "pending": 1,
    }


def test_a_killed_run_resumes_without_asking_for_any_answer_again(any_install, tmp_path):
    """At the kill, c0 is done, c1 is answered and being graded, and c2 is being asked."""

    def answer(body):
        if body["question"] == "1":
            wait_until(lambda: len(agent.requests) == 3)
        return Hang if body["question"] == "2" else right_answer(body)

    with ModelServer([verdict(True), Hang]) as model, AgentServer(answer) as agent:
        keys = {"cases": numbered_cases(4), "agent": http_agent(agent), "concurrency": 2}
        file = write_workspace_file(tmp_path, **keys, **on_model(model))
        process = any_install.start("run", file)
        wait_until(lambda: len(model.requests) == 2)
        assert any_install.run("runs", "shop", "--json").json[0]["counts"]["passed"] == 1
        process.kill()
        process.wait()
        agent.script, model.script = right_answer, [verdict(True)]
        ran = any_install.run("run", "shop", "--resume", 1, "--json")
    assert (ran.status, ran.json["counts"]["passed"]) == (0, 4)
    assert sorted(body["question"] for body in agent.requests) == ["0", "1", "2", "2", "3"]
