"""Text cases with what people said of them, and answers that a validator withheld."""

import pytest

from tests.support.agent_server import AgentServer
from tests.support.commands import assay
from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripts import http_agent, on_model, reasons, run_shop, verdict
from tests.support.shop import ORDERS, recorded

ABOUT = {"input_description": "A greeting.", "quality_reason": "It is warm."}
GREETING = {"question": "Hi", "kind": "text", "text": "Hello.", "about": ABOUT}


def shortfall(question, text):
    return {"question": question, "text": text, "about": {"quality_reason": "It is rude."}}


def prompts(push_shop, case, *, confidential=False):
    shortfalls = [shortfall(f"Other {n}", "x" * 50_000) for n in range(7)]
    with ModelServer([verdict(True)]) as model:
        push_shop(
            cases=[case],
            agent=recorded(case),
            shortfalls=[*shortfalls, shortfall("hi!", "Go away.")],
            **on_model(model),
        )
        if confidential:
            assay("organization", "default", "--confidential")
        run_shop()
    return "".join(map(prompt_of, model.requests))


def test_the_model_sees_a_few_bounded_shortfalls_with_those_of_the_question_first(push_shop):
    prompt = prompts(push_shop, GREETING)
    assert all(text in prompt for text in ABOUT.values())
    assert prompt.index("Go away.") < prompt.index("Other 0")
    assert prompt.count("It is rude.") == 5
    assert len(prompt) < 15_000


@pytest.mark.parametrize(("case", "confidential"), [(ORDERS, False), (GREETING, True)])
def test_shortfalls_go_only_with_a_text_case_that_is_not_confidential(
    case, confidential, push_shop
):
    assert "rude" not in prompts(push_shop, case, confidential=confidential)


@pytest.mark.parametrize("case", [ORDERS, GREETING, {"question": "Pay?", "kind": "refuse"}])
def test_a_withheld_answer_fails_with_no_model_call(case, push_shop):
    validators = {"nothing": {"blocking": True, "schema": {"type": "null"}}}
    with ModelServer(["Hello."]) as model:
        keys = {"agent": {"kind": "builtin"}, "evaluator": {"kind": "model", "model": "judge"}}
        push_shop(cases=[case], validators=validators, **keys, **on_model(model))
        assert reasons(run_shop()) == ["answer_withheld"]
    assert {request["model"] for request in model.requests} == {"scripted"}


def test_a_blocking_rubric_needs_a_price_for_its_model_under_a_cap(push_shop):
    with ModelServer([]) as model:
        push_shop(
            agent={"kind": "builtin"},
            evaluator={"kind": "execution", "model": "unpriced"},
            validators={"polite": {"blocking": True, "rubric": "It is polite."}},
            prices={"scripted": {"input": 1, "output": 1}},
            **on_model(model),
        )
        ran = run_shop("--max-cost", 1)
    assert (ran.status, "'unpriced'" in ran.err) == (2, True)


def test_a_text_that_masks_keep_from_the_model_has_no_verdict(push_shop):
    with (
        ModelServer([verdict(True)]) as model,
        AgentServer([{"text": "We have 5 orders."}]) as agent,
    ):
        keys = on_model(model) | {"agent": http_agent(agent), "masked_columns": "customers.name"}
        push_shop(cases=[GREETING], **keys)
        assert reasons(run_shop()) == ["evaluator_could_not_run"]
    assert model.requests == []
