import json

import pytest

from tests.support.api import do_queued_work, go_live, grade
from tests.support.commands import assay
from tests.support.model_server import Fault, ToolCall, prompt_of
from tests.support.shop import ORDERS

POLITE = {"step": "answer", "blocking": True, "rubric": "RUBRIC: be polite."}
NO_STAR = {"step": "run_sql", "blocking": True, "schema": {"not": {"pattern": r"SELECT \*"}}}


@pytest.fixture
def ask(olga, push_graded, model):
    """Ships a validator and asks. The agent gives `replies` in turn; the grader wants "please"."""

    def ask(validator, *replies, grader=None):
        waiting = list(replies)

        def script(body):
            if "RUBRIC" in body["messages"][0]["content"]:
                return grader or grade("please" in prompt_of(body), "It is curt.")
            return waiting.pop(0) if len(waiting) > 1 else waiting[0]

        model.script = script
        push_graded(
            agent={"kind": "builtin", "max_steps": 2}, validators={"v": validator}, ci=False
        )
        go_live(olga)
        return olga.send("POST", "ask/", {"question": ORDERS["question"]}).json()

    return ask


def agent_requests(model):
    return [body for body in model.requests if "RUBRIC" not in body["messages"][0]["content"]]


def test_a_rejected_step_is_retried_with_the_reason_beyond_the_step_limit(ask, model):
    assert ask(POLITE, "No.", "No!", "No!!", "Yes, please.")["text"] == "Yes, please."
    assert "It is curt." in agent_requests(model)[1]["messages"][-1]["content"]


def test_after_three_retries_the_answer_is_withheld(ask, model, olga):
    answer = ask(POLITE, f"Curt MARKER.\n```sql\n{ORDERS['sql']}\n```")
    assert (answer["action"], answer["sql"], answer["data"]) == ("withhold", "", None)
    assert "MARKER" not in json.dumps(answer)
    assert len(agent_requests(model)) == 4
    assert [trace["task_id"] for trace in olga("GET", "inbox/")["results"]] == [answer["task_id"]]


def test_a_validator_that_cannot_run_lets_nothing_through(ask):
    assert ask(POLITE, "Yes, please.", grader=Fault(400))["error"]["code"] == "agent_unavailable"


def test_a_schema_holds_a_query_back_even_one_that_only_explored(ask):
    look = ToolCall("run_sql", {"sql": "SELECT * FROM orders", "explore": True})
    answer = ask(NO_STAR, look, "That is it.", f"```sql\n{ORDERS['sql']}\n```")
    assert answer["data"]["rows"] == [[5]]


def test_an_answer_cut_off_by_the_step_limit_is_validated_too(ask):
    assert ask(POLITE, ToolCall("run_sql", {"sql": ORDERS["sql"]}))["action"] == "withhold"


def test_a_validator_that_does_not_block_grades_in_the_background(ask, olga):
    assert ask({**POLITE, "blocking": False}, "No.")["text"] == "No."
    do_queued_work()
    [run] = olga("GET", "grader-runs/")["results"]
    assert (run["trigger"], run["grader_result"]["pass"]) == ("validation", False)


def test_a_withheld_answer_fails_its_case(ask):
    ask(POLITE, f"```sql\n{ORDERS['sql']}\n```")
    results = assay("run", "shop", "--json").json["results"]
    assert {result["reason"] for result in results} == {"answer_withheld"}


def test_a_confidential_organizations_validator_sees_no_written_answer(ask, model):
    assay("organization", "default", "--confidential")
    ask(POLITE, f"MARKER.\n```sql\n{ORDERS['sql']}\n```", grader=grade(True))
    [to_grader] = [body for body in model.requests if body not in agent_requests(model)]
    assert "MARKER" not in prompt_of(to_grader)


def test_an_outside_agent_is_told_to_go_on_retry_or_withhold(ask, olga, push_graded):
    ask(POLITE, "Yes, please.")
    push_graded(validators={})  # The draft's validators have no say.

    def ruling(output, attempt):
        return olga("POST", "validate/", {"question": "Hm?", "output": output, "attempt": attempt})

    assert ruling("Yes, please.", 1)["next"] == "continue"
    assert [ruling("No.", attempt)["next"] for attempt in (1, 3, 4)] == [
        "retry",
        "retry",
        "withhold",
    ]
    assert ruling("No.", 1)["reason"] == "It is curt."


def test_an_outside_agents_query_is_checked_and_not_its_rows(olga, push_graded):
    push_graded(validators={"v": NO_STAR}, ci=False)
    go_live(olga)
    step = {"question": "Hm?", "node_id": "run_sql", "sql": "SELECT * FROM orders", "output": [[1]]}
    assert olga("POST", "validate/", step)["next"] == "retry"
