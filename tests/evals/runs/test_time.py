import sqlite3
from contextlib import closing

from django.utils import timezone

from evals.notifications import send_due
from tests.support.agent_server import AgentServer
from tests.support.api import Api, do_queued_work
from tests.support.commands import assay
from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripted_server import ScriptedServer
from tests.support.scripts import http_agent, on_model, run_shop
from tests.support.shop import ORDERS, REVENUE, recorded
from workspaces.jobs.schedules import start_due

CLOCK = {"today": "2025-03-31", "time_zone": "asia/tokyo"}
TODAY = {"key": "today", "question": "What day is it?", "sql": "SELECT '{{today}}'"}


def test_the_agent_and_both_queries_get_the_fixed_date_and_production_does_not(push_shop, cast):
    with AgentServer([{"sql": "SELECT date('now')"}]) as agent:
        push_shop(agent=http_agent(agent), cases=[TODAY], **CLOCK)
        assert assay("save", "shop").status == assay("promote", "shop", 1).status == 0
        answer = Api(cast.ed)("POST", "ask/", {"question": "What day is it?"})
    tested, asked = agent.requests
    assert (tested["today"], tested["time_zone"]) == ("2025-03-31", "Asia/Tokyo")
    assert "today" not in asked
    assert answer["data"]["rows"] > [["2026"]]


def test_the_builtin_agent_is_told(push_shop):
    with ModelServer(["```sql\nSELECT CURRENT_DATE\n```"]) as model:
        push_shop(
            agent={"kind": "builtin"},
            cases=[TODAY],
            **on_model(model),
            evaluator={"kind": "execution"},
            **CLOCK,
        )
        assert run_shop().status == 0
    assert "Monday 2025-03-31, in the time zone Asia/Tokyo" in prompt_of(model.requests[0])


def test_a_scheduled_run_tests_what_is_live_and_tells_of_a_new_failure_once(
    push_shop, cast, tmp_path, django_capture_on_commit_callbacks
):
    def fire():
        shop.schedules.filter(kind="scheduled_run").update(due_at=timezone.now())
        with django_capture_on_commit_callbacks(execute=True):
            start_due()
        do_queued_work()
        send_due()
        return [body["cases"] for body in hook.requests if body["event"] == "schedule"]

    with ScriptedServer([{}]) as hook:
        webhook = {"url": hook.url, "secret": "s"}
        agent = recorded(ORDERS | {"sql": "SELECT 5"}, REVENUE)
        unprobed = {"kind": "execution", "probe": "off"}
        shop = push_shop(agent=agent, evaluator=unprobed, webhook=webhook)
        assert assay("save", "shop").status == assay("promote", "shop", 1).status == 0
        push_shop(cases=[REVENUE])
        Api(cast.ed)("PUT", "schedules/scheduled_run/", {"cron": "0 6 * * *"})
        assert fire() == []
        with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as db, db:
            db.execute("DELETE FROM orders WHERE id = 2")
        assert fire() == fire() == [["orders"]]
    assert shop.runs.filter(trigger="schedule").count() == 3


def test_with_a_fixed_date_the_audit_does_not_fault_the_clock(push_shop):
    def kinds(**keys):
        push_shop(cases=[TODAY | {"sql": "SELECT CURRENT_DATE"}], **keys)
        return [finding["kind"] for finding in assay("audit", "shop", "--json").json["findings"]]

    assert "clock" in kinds()
    assert "clock" not in kinds(**CLOCK)
