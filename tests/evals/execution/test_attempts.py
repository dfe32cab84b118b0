"""Every kind of work that grades answers outlives a dropped connection to the warehouse."""

import pytest

from assay.sql.errors import WarehouseUnavailable
from evals.evaluator.evaluator import Evaluator
from evals.execution.regrade_preview import preview_regrade
from tests.evals.audit.scenes import LARGE, audit
from tests.evals.blame.scenes import answering, found, saved_shop
from tests.support.agent_server import AgentServer
from tests.support.scripts import reasons, run_shop
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.jobs.runner import Work
from workspaces.models import Job


@pytest.fixture
def drop(monkeypatch):
    """Makes the next gradings lose the warehouse. Returns the losses that are still to come."""
    grade, losses = Evaluator.grade, []

    def flaky(*arguments):
        try:
            loss = losses.pop()
        except IndexError:
            return grade(*arguments)
        raise loss

    def drop(times=1):
        losses.extend([WarehouseUnavailable("The connection was lost.")] * times)
        return losses

    monkeypatch.setattr(Evaluator, "grade", flaky)
    monkeypatch.setattr("evals.execution.attempts.RECONNECT_PAUSES", (0, 0))
    return drop


def test_a_run_tries_again_and_then_gives_up(shop, drop):
    drop(2)
    assert reasons(run_shop("--concurrency", 1)) == ["match", "match"]
    drop(3)
    assert reasons(run_shop("--concurrency", 1)) == ["warehouse_unavailable", "match"]


def test_a_preview_of_a_regrade_tries_again(shop, drop):
    run_shop()
    losses, settings = drop(), EvaluatorSettings(kind="execution")
    preview = preview_regrade(shop, list(shop.results.all()), settings, Work(Job()))
    assert ([each.reason for each in preview.verdicts.values()], losses) == (["match"] * 2, [])


def test_an_audit_tries_again(push_shop, drop):
    push_shop(cases=[LARGE])
    losses = drop()
    assert (audit("--evaluator")["evaluator"]["problem"], losses) == (None, [])


def test_blame_tries_again(push_shop, drop):
    with AgentServer(answering(lambda skills: "b" in skills)) as agent:
        saved_shop(push_shop, agent, skills=["a", "b"])
        losses = drop()
        assert (found(), losses) == ([("edit", ["skill:b"])], [])
