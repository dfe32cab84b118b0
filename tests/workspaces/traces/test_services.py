import pytest

from assay.agents.base import Step
from assay.core.cases import Turn
from assay.core.errors import InvalidInput, NotFound, Refused
from tests.support.agent_server import AgentServer
from tests.support.commands import assay
from tests.support.model_server import Fault, Hang, ModelServer, ToolCall, prompt_of
from tests.support.scripts import http_agent, on_model
from tests.support.shop import ORDERS, REGIONS, SHOP, make_shop, recorded
from workspaces.accounts.access import LOCAL, Forbidden
from workspaces.models import Trace
from workspaces.traces.chat_request import ABANDONED, SHOWN_ROWS, rows_problem
from workspaces.traces.services import Message, ask_draft, ask_live, ask_version

COUNT = Message(question=ORDERS["question"])
BUILTIN = {"kind": "builtin"}


def as_user(name, **more):
    return Message(question=ORDERS["question"], as_user=name, **more)


def go_live(workspace):
    assert assay("save", "shop").status == 0
    assert assay("promote", "shop", 1).status == 0
    return workspace.environments.get()


def test_rows_are_those_of_the_end_user(push_shop):
    shop = push_shop(**REGIONS)
    counts = {
        name: ask_draft(shop, as_user(name), by=LOCAL).answer().rows["rows"]
        for name in ("nora", "sol", "")
    }
    assert counts == {"nora": [[3]], "sol": [[2]], "": [[5]]}
    assert set(shop.traces.values_list("source", "version")) == {("playground", None)}


def test_a_version_answers_as_it_was_saved(shop, push_shop):
    assay("save", "shop")
    push_shop(agent=recorded({**ORDERS, "sql": "SELECT 0"}))
    trace = ask_version(shop.versions.get(), COUNT, by=LOCAL).answer()
    assert (trace.rows["rows"], trace.version.number) == ([[5]], 1)
    assert ask_draft(shop, COUNT, by=LOCAL).answer().rows["rows"] == [[0]]


def test_a_live_question_reads_the_warehouse_of_its_environment(push_shop, tmp_path):
    make_shop(tmp_path / "live.sqlite", f"{SHOP} DELETE FROM orders WHERE id = 2;")
    shop = push_shop(environments={"eu": {"warehouse": "sqlite:///live.sqlite"}})
    assay("save", "shop")
    assert assay("deploy", "shop", 1, "eu").status == 0
    trace = ask_live(shop.environments.get(name="eu"), COUNT, by=LOCAL).answer()
    assert (trace.rows["rows"], trace.source, trace.environment) == ([[4]], "live", "eu")


def test_nothing_live_is_refused(shop):
    with pytest.raises(Refused, match="No version is live in 'production'"):
        ask_live(shop.environments.get(), COUNT, by=LOCAL)


def test_under_rules_a_live_question_needs_a_known_end_user(push_shop):
    production = go_live(push_shop(**REGIONS))
    with pytest.raises(Refused, match="must name its end user"):
        ask_live(production, COUNT, by=LOCAL)
    with pytest.raises(NotFound, match="no end user named 'nobody'"):
        ask_live(production, as_user("nobody"), by=LOCAL)
    assert ask_live(production, as_user("sol"), by=LOCAL).answer().rows["rows"] == [[2]]


def test_a_conversation_never_passes_to_another_user_or_place(push_shop):
    shop = push_shop(**REGIONS)
    production = go_live(shop)
    held = ask_draft(shop, as_user("nora"), by=LOCAL).answer().conversation
    with pytest.raises(Refused, match="another end user"):
        ask_draft(shop, as_user("sol", conversation=held), by=LOCAL)
    with pytest.raises(Refused, match="another place"):
        ask_live(production, as_user("nora", conversation=held), by=LOCAL)


def test_a_follow_up_is_told_the_stored_turns_unless_it_brings_its_own(push_shop):
    with AgentServer([{"sql": "SELECT 1", "text": "One."}]) as agent:
        shop = push_shop(agent=http_agent(agent))
        held = ask_draft(shop, Message(question="First"), by=LOCAL).answer().conversation
        for history in (None, [Turn(role="user", content="Mine")]):
            message = Message(question="And?", conversation=held, history=history)
            assert ask_draft(shop, message, by=LOCAL).answer().conversation == held
    assert [[turn["content"] for turn in asked["history"]] for asked in agent.requests] == [
        [],
        ["First", "One.\n\n```sql\nSELECT 1\n```"],
        ["Mine"],
    ]


def test_steps_come_while_the_agent_works_and_leaving_stops_it(push_shop):
    with ModelServer([ToolCall("run_sql", {"sql": ORDERS["sql"]}), Hang()]) as model:
        shop = push_shop(agent=BUILTIN, **on_model(model))
        events = ask_draft(shop, COUNT, by=LOCAL).stream()
        assert [next(events).name for _ in range(3)] == ["context", "model", "run_sql"]
        events.close()
    trace = shop.traces.get()
    assert (trace.error, trace.input_tokens, len(trace.steps)) == (ABANDONED, 100, 3)


def test_a_stream_ends_with_the_stored_trace(push_shop):
    with ModelServer([f"Five.\n```sql\n{ORDERS['sql']}\n```"]) as model:
        shop = push_shop(agent=BUILTIN, prompt="Be brief.", **on_model(model))
        *steps, trace = ask_draft(shop, COUNT, by=LOCAL).stream()
    assert "Be brief." in prompt_of(model.requests[0])
    assert {type(step) for step in steps} == {Step}
    assert [step.name for step in steps] == [step["name"] for step in trace.steps]
    assert Trace.objects.get(pk=trace.pk).rows["rows"] == [[5]]


def test_an_outage_leaves_a_trace_that_says_so(push_shop):
    with AgentServer([Fault(400)]) as agent:
        trace = ask_draft(push_shop(agent=http_agent(agent)), COUNT, by=LOCAL).answer()
    assert "400" in trace.error
    assert trace.rows is None


def test_the_guard_stands_between_an_answer_and_its_rows(push_shop):
    shop = push_shop(agent=recorded({**ORDERS, "sql": "DELETE FROM orders"}))
    trace = ask_draft(shop, COUNT, by=LOCAL).answer()
    assert trace.rows is None
    assert "Only a query that reads" in rows_problem(trace)


def test_stored_rows_are_bounded(push_shop):
    many = "SELECT a.id FROM orders a, orders b, orders c, orders d"
    shop = push_shop(agent=recorded({**ORDERS, "sql": many}))
    rows = ask_draft(shop, COUNT, by=LOCAL).answer().rows
    assert (len(rows["rows"]), rows["total"]) == (SHOWN_ROWS, 625)


def test_the_hook_follows_the_commit(shop, monkeypatch, django_capture_on_commit_callbacks):
    heard = []

    def listen(workspace, traces, context):
        heard.append((workspace, traces, list(context.cases)))
        raise RuntimeError("This does not cost the answer.")

    monkeypatch.setattr("feedback.graders.sampling.grade_new_traces", listen)
    with django_capture_on_commit_callbacks(execute=True):
        trace = ask_draft(shop, COUNT, by=LOCAL).answer()
        assert heard == []
    assert heard == [(shop, [trace], ["orders", "revenue"])]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (Message(question=" \n"), "empty"),
        (Message(question="x" * 20_001), "20,000 characters"),
        (Message(question="x", history=[Turn(role="user", content="")] * 101), "100 turns"),
    ],
)
def test_bad_messages_are_refused(shop, message, cause):
    with pytest.raises(InvalidInput, match=cause):
        ask_draft(shop, message, by=LOCAL)


def test_only_editors_ask(shop, cast):
    production = go_live(shop)
    for ask, target in [(ask_draft, shop), (ask_version, production.live), (ask_live, production)]:
        with pytest.raises(Forbidden):
            ask(target, COUNT, by=cast.vera)
        with pytest.raises(NotFound):
            ask(target, COUNT, by=cast.sam)
        assert ask(target, COUNT, by=cast.ed).answer().asked_by == "ed"


@pytest.mark.parametrize(
    ("by", "condition", "text"),
    [("assay", "TRUE", ""), ("agent", "TRUE", ""), ("agent", "region = 'north'", "So many.")],
)
def test_an_outside_agents_text_is_not_passed_on_where_it_saw_every_row(
    by, condition, text, push_shop
):
    agent = recorded(ORDERS | {"sql": f"{ORDERS['sql']} WHERE {condition}", "text": "So many."})
    shop = push_shop(**REGIONS, agent=agent, row_security_by=by)
    trace = ask_draft(shop, Message(question=ORDERS["question"], as_user="nora"), by=LOCAL).answer()
    assert (trace.rows["rows"], trace.text) == ([[3]], text)
