from functools import partial

import pytest
from django.contrib.auth.models import User

from assay.demo import build
from assay.demo.shop import build_shop
from tests.support.commands import assay
from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripts import verdict
from workspaces.models import Workspace


@pytest.fixture(autouse=True)
def _small_demo(db, settings, tmp_path, monkeypatch):
    settings.ASSAY_HOME = tmp_path
    monkeypatch.setattr(build, "build_shop", partial(build_shop, order_lines=20_000))


@pytest.mark.slow
def test_the_demo_says_that_it_is_recorded_and_twice_is_harmless():
    first = assay("demo", "--no-serve", "--json")
    assert (first.status, first.json["evaluator"]) == (0, "execution")
    assert first.json["counts"] == {
        "passed": 18,
        "failed": 7,
        "error": 0,
        "needs_review": 1,
        "pending": 0,
    }
    lucky = [each["key"] for each in first.json["results"] if each["counterexample"]]
    assert lucky == ["large-orders"]
    reasons = {each["key"]: each["reason"] for each in first.json["results"]}
    assert reasons["late-shipments"] == "text_contradicts_result"
    assert reasons["large-orders"] == "right_by_luck"
    live = Workspace.objects.get().environments.values_list("live__number", flat=True)
    assert list(live) == [1, 1]
    second = assay("demo", "--no-serve")
    assert second.status == 0
    assert "These answers are recorded" in second.out
    assert "the reference gives 1 and the answer gives 0" in second.out
    assert "(period_label)" in second.out
    assert "18 of 26 passed" in second.out
    assert first.json["admin_password"] not in second.out
    assert is_admins_password(first.json["admin_password"])
    assert Workspace.objects.get().versions.count() == 2


def is_admins_password(password):
    return User.objects.get(username="admin").check_password(password)


@pytest.mark.slow
def test_with_a_model_it_runs_the_builtin_agent_and_the_model_evaluator(settings, monkeypatch):
    def reply(body):
        return verdict(False) if "You grade" in prompt_of(body) else "```sql\nSELECT 1\n```"

    monkeypatch.setenv("ASSAY_ADMIN_PASSWORD", "chosen")
    with ModelServer(reply) as model:
        settings.ASSAY_MODEL, settings.OPENAI_BASE_URL = "scripted", model.url
        ran = assay("demo", "--no-serve", "--json")
    assert (ran.status, ran.json["agent"], ran.json["admin_password"]) == (0, "builtin", None)
    assert "scripted" in {result["graded_by"] for result in ran.json["results"]}
    assert is_admins_password("chosen")


def test_it_leaves_alone_another_workspace_named_demo(push_shop):
    workspace = push_shop(workspace="demo")
    assert (assay("demo", "--no-serve").status, workspace.runs.count()) == (2, 0)
