import logging
from decimal import Decimal

import pytest

from assay.agents.base import (
    Action,
    AgentContext,
    AgentUnavailable,
    EndUserSnapshot,
    GoldenAsset,
    Question,
)
from assay.agents.http import HttpAgent
from assay.core.cases import Turn
from assay.core.charts import Chart
from assay.core.errors import InvalidInput
from assay.http import limits
from assay.llm.usage import Usage
from tests.support.agent_server import AgentServer, Cut, Fault, Hang, Raw

SHOP = AgentContext(workspace="shop")


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(limits, "FIRST_BACKOFF_SECONDS", 0.002)


def ask(*script, **options):
    with AgentServer(script) as server:
        return HttpAgent(SHOP, server.url, **options).ask(Question(text="Q"))


def test_the_request_follows_the_protocol_and_withholds_the_case():
    asked = {"own": "Revenue?", "twin": "revenue", "other": "Orders?"}
    context = AgentContext(
        workspace="shop",
        version=3,
        prompt="P",
        skills={"s": "S"},
        descriptions={"t": "D"},
        golden=[GoldenAsset(key=key, question=text, sql="S") for key, text in asked.items()],
        end_user=EndUserSnapshot(name="nora", tenant="globex", attributes={"region": "north"}),
    )
    history = [Turn(role="user", content="Hi")]
    with AgentServer([{}]) as server:
        agent = HttpAgent(context, server.url)
        agent.ask(Question(text="Revenue?", instructions="Net.", history=history, case_key="own"))
        agent.ask(Question(text="Revenue?"))
    assert server.requests[0] == {
        "question": "Revenue?\n\nNet.",
        "history": [{"role": "user", "content": "Hi"}],
        "workspace": "shop",
        "version": 3,
        "user": {"name": "nora", "tenant": "globex", "attributes": {"region": "north"}},
        "context": {
            "prompt": "P",
            "skills": {"s": "S"},
            "descriptions": {"t": "D"},
            "golden": [{"key": "other", "question": "Orders?", "sql": "S", "chart": None}],
        },
    }
    assert len(server.requests[1]["context"]["golden"]) == 3


def test_a_reply_is_read_liberally():
    answer = ask(
        {
            "sql": "SELECT 1",
            "text": None,
            "action": "Answer",
            "chart": {"type": "Bar", "x": "a", "y": "b", "series": None, "title": "T"},
            "steps": ["plan", {"name": "search", "output": {"hits": 2}, "seconds": 1}],
            "usage": {"prompt_tokens": 7, "completion_tokens": 2, "cost_usd": 0.01},
            "build": 42,
            "mood": "fine",
        }
    )
    assert (answer.sql, answer.text, answer.build) == ("SELECT 1", "", "42")
    assert (answer.chart, answer.action) == (Chart(type="bar", x="a", y="b"), Action.ANSWER)
    assert [step.name for step in answer.steps] == ["request", "plan", "search"]
    assert answer.usage == Usage(input_tokens=7, output_tokens=2, cost=Decimal("0.01"))


@pytest.mark.parametrize("usage", [None, {}, {"cost_usd": "NaN"}, {"cost_usd": -1}, [1]])
def test_an_unreported_cost_is_unknown(usage):
    assert ask({"sql": "SELECT 1", "usage": usage}).usage.cost is None


def test_an_unreadable_chart_does_not_lose_the_answer():
    answer = ask({"sql": "SELECT 1", "chart": {"type": "radar", "x": "a", "y": "b"}})
    assert (answer.sql, answer.chart) == ("SELECT 1", None)
    assert "type" in answer.steps[-1].error


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (Raw(["SELECT 1"]), "not a JSON object"),
        ({"sql": ["SELECT 1"]}, "'sql' must be a string"),
        ({"action": "shrug"}, "'action' must be"),
        ({"query": "SELECT 1"}, "none of the keys"),
        ({"error": "Out of memory", "sql": None}, "Out of memory"),
        (Fault(302, {"Location": "/elsewhere"}), "redirect"),
        (Hang(drip=True), "did not answer in 0.2 s"),
    ],
)
def test_a_reply_outside_the_protocol_names_its_fault(reply, fault):
    with pytest.raises(AgentUnavailable, match=fault) as caught:
        ask(reply, timeout=0.2 if isinstance(reply, Hang) else 30)
    assert fault in caught.value.partial.steps[0].error


def test_passing_faults_are_retried():
    assert ask(Fault(429), Fault(502), Cut, {"text": "Hi"}).text == "Hi"


def test_secrets_are_in_nothing_returned_raised_or_logged(caplog):
    caplog.set_level(logging.INFO)
    echo = "s3cr3t-header s3cr3t-password s3cr3t-query s3cr3t-cookie"
    reply = {"sql": echo, "text": echo, "build": echo, "steps": [echo, {"input": {echo: echo}}]}
    reply["chart"] = {"type": "bar", "x": echo, "y": "b"}
    headers = {"X-Auth": "Bearer s3cr3t-header", "Cookie": "id=s3cr3t-cookie; a=b"}
    with AgentServer([reply, Fault(401, body=echo)]) as server:
        url = server.url.replace("//", "//me:s3cr3t-password@") + "?token=s3cr3t-query"
        agent = HttpAgent(SHOP, url, headers=headers)
        answer = agent.ask(Question(text="Q"))
        with pytest.raises(AgentUnavailable) as caught:
            agent.ask(Question(text="Q"))
    assert server.headers[0]["X-Auth"] == "Bearer s3cr3t-header"
    assert server.headers[0]["Authorization"].startswith("Basic ")
    assert "s3cr3t" not in f"{answer} {caught.value} {caught.value.partial} {caplog.text}"


def test_a_short_plain_header_leaves_the_sql_alone():
    sql = "SELECT 2 WHERE region = 'north'"
    assert ask({"sql": sql}, headers={"X-Version": "2", "X-Region": "north"}).sql == sql


def test_a_header_cannot_hold_a_line_break():
    with pytest.raises(InvalidInput, match="X-Key header"):
        ask({}, headers={"X-Key": "one\r\nX-Other: two"})


def test_a_cookie_does_not_reach_the_next_question():
    with AgentServer([Fault(200, {"Set-Cookie": "user=nora"}, {})]) as server:
        for _ in range(2):
            HttpAgent(SHOP, server.url).ask(Question(text="Q"))
    assert "Cookie" not in server.headers[1]
