"""Each decision holds for a reworded answer, and lets no wrong one pass."""

import sqlite3
from contextlib import closing

import pytest

from tests.evals.settlement.scenes import DOUBTS, HEDGED, LUCK, only_result, settle, verdict_of
from tests.support.model_server import ModelServer
from tests.support.scripts import on_model, run_shop, verdict
from tests.support.shop import ORDERS, REGIONS, REVENUE, WRONG_REVENUE, recorded
from workspaces.drafts.services import read_draft

BOTH = ("--as", "nora", "--as", "sol")
REWORDED_WRONG = "SELECT SUM(o.total) AS revenue FROM orders AS o"


@pytest.mark.parametrize("decision", ["accept", "reject"])
@pytest.mark.parametrize("name", DOUBTS)
def test_a_doubt_is_asked_once(push_shop, next_run, name, decision):
    doubt, accepts = DOUBTS[name], decision == "accept"
    push_shop(**doubt.keys)
    result = only_result()
    assert verdict_of(result) == ("needs_review", doubt.reason)

    settled, outcome = settle(result, decision).json, "passed" if accepts else "failed"
    assert settled["lines"].startswith(doubt.accepting if accepts else doubt.rejecting)
    assert settled["result"]["outcome"] == settled["run"]["outcome"] == outcome
    assert settled["run"]["counts"]["needs_review"] == 0
    assert next_run(sql=doubt.reworded)["outcome"] == outcome
    assert next_run(sql=doubt.wrong)["outcome"] != "passed"


def test_an_allowed_form_does_not_hide_luck(push_shop, next_run):
    doubt = DOUBTS["zero_rows"]
    push_shop(**doubt.keys)
    settle(only_result(), "accept")
    lucky = doubt.answer.replace("o.status = 'open'", "o.total = 20")
    assert verdict_of(next_run(sql=lucky)) == ("needs_review", "right_by_luck")


def test_rejecting_a_lucky_answer_spares_a_right_one_with_the_same_result(push_shop, next_run):
    push_shop(**LUCK.keys)
    settle(only_result(), "reject")
    assert next_run(sql="SELECT COUNT(id) FROM orders WHERE 100 < total")["outcome"] == "passed"
    assert verdict_of(next_run(sql=LUCK.wrong)) == ("needs_review", "right_by_luck")


@pytest.mark.parametrize(("decision", "outcome"), [("accept", "passed"), ("reject", "failed")])
def test_a_disagreement_is_settled_without_the_model(push_shop, next_run, decision, outcome):
    with ModelServer(lambda body: verdict(True)) as model:
        keys = {"evaluator": {"kind": "model"}, **on_model(model)}
        shop = push_shop(cases=[REVENUE], agent=recorded(WRONG_REVENUE), **keys)
        result = only_result()
        assert verdict_of(result) == ("needs_review", "evaluators_disagree")
        assert settle(result, decision).json["result"]["outcome"] == outcome
        assert (len(model.requests), shop.traces.count()) == (1, 1)
        assert next_run(sql=REWORDED_WRONG)["outcome"] == outcome
        assert next_run(sql=ORDERS["sql"])["outcome"] == "needs_review"


def test_an_accepted_reply_passes_until_its_figures_go_stale(push_shop, next_run, tmp_path):
    push_shop(cases=[REVENUE], agent=recorded(HEDGED))
    result = only_result()
    assert verdict_of(result) == ("needs_review", "unclear_reply")
    settled = settle(result, "accept").json
    assert settled["result"]["outcome"] == "passed"
    assert "440.5" not in settled["lines"]
    assert next_run(text=HEDGED["text"].upper())["outcome"] == "passed"
    assert next_run(text=HEDGED["text"], sql=WRONG_REVENUE["sql"])["outcome"] == "failed"
    assert next_run(text=HEDGED["text"].replace("510", "9"))["outcome"] != "passed"
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as shop, shop:
        shop.execute("UPDATE orders SET status = 'paid'")
    assert next_run(text=HEDGED["text"])["outcome"] == "needs_review"


def test_a_rejected_reply_fails_in_other_words_and_a_clear_one_passes(push_shop, next_run):
    push_shop(cases=[REVENUE], agent=recorded(HEDGED))
    assert settle(only_result(), "reject").json["result"]["outcome"] == "failed"
    reworded = next_run(text="I am not sure: either 510.5 or 440.5.")
    assert verdict_of(reworded) == ("failed", "unclear_reply")
    assert next_run(text="Our revenue is 440.5.")["outcome"] == "passed"


@pytest.mark.parametrize(("decision", "outcome"), [("accept", "passed"), ("reject", "failed")])
def test_a_ruling_on_the_text_holds_for_a_reworded_query(push_shop, next_run, decision, outcome):
    text = "Доход составил около 450 рублей, или 17 процентов."
    push_shop(cases=[REVENUE], agent=recorded({**REVENUE, "text": text}))
    result = only_result()
    assert verdict_of(result) == ("needs_review", "unclear_reply")
    settle(result, decision)
    reworded = "SELECT SUM(o.total) FROM orders o WHERE o.status IN ('paid')"
    assert next_run(sql=reworded, text=text)["outcome"] == outcome


@pytest.mark.parametrize(("decision", "outcome"), [("accept", "passed"), ("reject", "failed")])
def test_a_guess_is_settled_for_a_case_with_no_query(decision, outcome, push_shop):
    case = {"key": "best", "question": "Who is our best customer?", "kind": "clarify"}
    guess = {**case, "text": "Our best customer is Ann. Shall I draw a chart?"}
    push_shop(cases=[case], agent=recorded(guess))
    result = only_result()
    assert result["outcome"] == "needs_review"
    assert settle(result, decision).json["result"]["outcome"] == outcome
    assert only_result()["outcome"] == outcome


def test_a_failed_answer_can_be_accepted(push_shop, next_run):
    push_shop(cases=[REVENUE], agent=recorded(WRONG_REVENUE))
    settled = settle(only_result(), "accept").json
    assert settled["lines"] == f"alternatives:\n  - {WRONG_REVENUE['sql']}"
    assert settled["run"]["outcome"] == "passed"
    assert next_run(sql=REWORDED_WRONG)["outcome"] == "passed"


def test_accepting_a_contradicted_text_vouches_for_nothing_else(push_shop, next_run):
    text = "Our revenue is 9,999."
    push_shop(cases=[REVENUE], agent=recorded({**REVENUE, "text": text}))
    result = only_result()
    assert verdict_of(result) == ("failed", "text_contradicts_result")
    assert settle(result, "accept").json["result"]["outcome"] == "passed"
    assert next_run(sql=REVENUE["sql"], text="Our revenue is 8,888.")["outcome"] == "failed"
    assert next_run(sql=WRONG_REVENUE["sql"], text=text)["outcome"] == "failed"


def test_a_match_that_the_rubric_failed_is_accepted_and_not_judged_again(push_shop):
    with ModelServer(lambda body: verdict(False)) as model:
        keys = {"evaluator": {"kind": "model"}, **on_model(model)}
        push_shop(cases=[REVENUE], agent=recorded(REVENUE), **keys)
        assert settle(only_result(), "accept").json["result"]["outcome"] == "passed"
        assert (only_result()["outcome"], len(model.requests)) == ("passed", 1)


@pytest.mark.parametrize(
    ("sql", "why"),
    [
        ("SELECT 510.5", "reads no table"),
        ("SELECT nothing FROM orders", "no answer to accept"),
        ("SELECT SUM(total) FROM orders WHERE id > 9", "Nothing was saved"),
    ],
)
def test_what_would_pass_wrong_answers_or_none_is_not_written(push_shop, sql, why):
    shop = push_shop(cases=[REVENUE], agent=recorded({**REVENUE, "sql": sql}))
    refused = settle(only_result(), "accept")
    assert (refused.status, why in refused.json["error"]["message"]) == (1, True)
    assert not read_draft(shop).cases["revenue"].alternatives


def test_a_mended_reference_takes_its_flawed_alternatives_with_it(push_shop):
    doubt = DOUBTS["the answer mends the reference"]
    others = ["SELECT COUNT(id) FROM orders WHERE status = 'Paid'", ORDERS["sql"]]
    shop = push_shop(cases=[{**doubt.case, "alternatives": others}], agent=doubt.agent())
    settle(only_result(), "accept")
    assert read_draft(shop).cases["doubt"].alternatives == (ORDERS["sql"],)


def test_a_leak_is_never_accepted_and_an_own_filter_is_not_written(push_shop):
    own = {**REVENUE, "sql": "SELECT SUM(o.total) FROM orders o WHERE o.region = 'north'"}
    shop = push_shop(cases=[REVENUE], agent=recorded(own), row_security_by="agent", **REGIONS)
    results = {each["user"]: each for each in run_shop(*BOTH).json["results"]}
    assert results["sol"]["reason"] == "tenant_leak"
    assert "leak" in settle(results["sol"], "accept").json["error"]["message"]

    settled = settle(results["nora"], "accept").json
    assert (settled["result"]["outcome"], settled["run"]["outcome"]) == ("passed", "failed")
    [alternative] = read_draft(shop).cases["revenue"].alternatives
    assert "north" not in alternative


def test_a_reply_with_no_query_to_check_for_a_leak_is_never_accepted(push_shop):
    said = {"question": REVENUE["question"], "text": "Our revenue is 440.5."}
    push_shop(cases=[REVENUE], agent=recorded(said), row_security_by="agent", **REGIONS)
    assert "leak" in settle(only_result("--as", "nora"), "accept").json["error"]["message"]


def test_one_decision_settles_the_case_for_every_end_user(push_shop):
    case = {**REVENUE, "question": "List the regions.", "sql": "SELECT DISTINCT region FROM orders"}
    answer = {**case, "sql": "SELECT region FROM orders"}
    push_shop(cases=[case], agent=recorded(answer), **REGIONS)
    first, second = run_shop(*BOTH, "--attempts", 2).json["results"]
    assert first["outcome"] == second["outcome"] == "needs_review"
    assert settle(first, "accept").json["run"]["counts"]["passed"] == 2
