"""Regressions that no edit caused, though the draft has edits."""

import pytest

from tests.evals.blame.scenes import answering, blame, edit, found, saved_shop
from tests.support.model_server import ModelServer
from tests.support.scripts import on_model, verdict
from tests.support.shop import REVENUE, WRONG_REVENUE, make_shop

LUCKY = "SELECT SUM(total) FROM orders WHERE status NOT IN ('open', 'refunded')"


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ("INSERT INTO orders VALUES (6, 1, 'north', 'void', 7)", "data"),
        ("ALTER TABLE orders RENAME COLUMN total TO amount", "schema"),
        ("ALTER TABLE orders RENAME TO sales", "schema"),
    ],
)
def test_the_warehouse_changed(change, kind, push_shop, agent, tmp_path):
    agent.script = [{"sql": LUCKY}]
    saved_shop(push_shop, agent, evaluator={"kind": "execution", "probe": "off"})
    make_shop(tmp_path / "shop.sqlite", change)
    assert found() == [(kind, [])]
    assert len(agent.requests) == 2


def test_the_agent_changed_behind_its_address(push_shop, agent):
    agent.script = answering(lambda skills: False, build="a1")
    saved_shop(push_shop, agent, skills=[])
    agent.script = answering(lambda skills: True, build="b2")
    [finding] = blame()["regressions"]
    assert (finding["kind"], finding["causes"]) == ("model", [])
    assert "Its build was a1, and is now b2." in finding["summary"]


def test_the_workspaces_default_model_changed(push_shop, agent):
    def reply(body):
        return f"```sql\n{(REVENUE if body['model'] == 'old' else WRONG_REVENUE)['sql']}\n```"

    with ModelServer(reply) as model:
        keys = {"agent": {"kind": "builtin"}, "evaluator": {"kind": "execution"}}
        saved_shop(
            lambda **_: push_shop(**keys, **on_model(model, "old"), cases=[REVENUE]),
            agent,
            skills=[],
        )
        push_shop(**keys, **on_model(model, "new"), cases=[REVENUE], prompt="Be brief.")
        assert found() == [("model", ["model"])]


def test_the_evaluator_changed_or_was_edited(push_shop, agent):
    with ModelServer([verdict(True)]) as model:
        keys = {"evaluator": {"kind": "model"}, **on_model(model)}
        shop = saved_shop(push_shop, agent, skills=["s00"], **keys)
        model.script = [verdict(False)]
        assert found() == [("evaluator", [])]
        model.script = lambda body: verdict(body["model"] != "harsh")
        edit(shop, {"evaluator": {"kind": "model", "model": "harsh"}})
        assert found() == [("edit", ["evaluator"])]
