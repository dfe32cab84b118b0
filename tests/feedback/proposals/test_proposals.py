from itertools import count

import pytest

from evals.models import Result
from feedback.proposals.report import Side, Tried
from tests.support.api import Api, do_queued_work
from tests.support.builder import run_suite
from tests.support.model_server import Fault
from tests.support.reviews import OVERREACH, RULE, draft_prompt, effects, tried
from tests.support.shop import ORDERS, REVENUE, WRONG_REVENUE


def test_a_trial_reports_effects_cost_and_noise_and_leaves_no_run(model, olga):
    proposal = tried(olga, add_to_prompt=RULE)
    trial = proposal["trial"]
    assert effects(proposal) == {"orders": "unchanged", "revenue": "fixed"}
    assert (trial["recommended"], trial["within_noise"], proposal["cautions"]) == (True, False, [])
    assert trial["cost_before_usd"] == trial["cost_after_usd"] == pytest.approx(0.002)
    assert trial["cost_usd"] == pytest.approx(0.001 * len(model.requests))
    assert olga("GET", "runs/")["results"] == []


def test_a_lucky_first_attempt_is_no_fix(model, olga):
    model.push(cases=[REVENUE], concurrency=1)
    turns = count()
    model.agent = lambda *_: (REVENUE if next(turns) % 3 == 1 else WRONG_REVENUE)["sql"]
    proposal = tried(olga, add_to_prompt="Be careful.")
    assert effects(proposal) == {"revenue": "unstable"}
    assert (proposal["recommended"], proposal["trial"]["within_noise"]) == (False, True)


@pytest.mark.parametrize(
    ("before", "after", "effect"),
    [
        ("match match", "match zero_rows", "no_verdict"),
        ("zero_rows zero_rows", "missing_rows missing_rows", "no_verdict"),
        ("zero_rows zero_rows", "zero_rows zero_rows", "unchanged"),
        ("missing_rows missing_rows", "zero_rows zero_rows", "unchanged"),
        ("right_by_luck right_by_luck", "match match", "fixed"),  # Under `probe: fail`.
    ],
)
def test_a_doubt_is_no_fix_and_is_a_risk_where_it_replaces_a_pass(before, after, effect):
    sides = {"before": Side(reasons=before.split()), "after": Side(reasons=after.split())}
    assert Tried(key="a", question="A?", **sides).effect == effect


def test_a_case_with_no_verdict_keeps_a_fix_from_being_recommended(model, olga):
    answer = model.script
    is_down = lambda body: body["messages"][-1]["content"] == ORDERS["question"]  # noqa: E731
    model.script = lambda body: Fault(400) if is_down(body) else answer(body)
    proposal = tried(olga, add_to_prompt=RULE)
    assert effects(proposal) == {"orders": "no_verdict", "revenue": "fixed"}
    assert not proposal["recommended"]


def test_a_part_can_be_accepted_once_and_only_by_an_editor(model, olga, cast):
    edit = {"add_to_prompt": RULE, "descriptions": {"orders.total": "In euros."}}
    path = f"proposals/{olga('POST', 'proposals/', {'title': 'Two', 'edit': edit})['id']}/accept/"
    assert Api(cast.vera).refusal("POST", path)[0] == 403
    assert olga.refusal("POST", path, {"only": ["skill:other"]})[0] == 400
    assert olga("POST", path, {"only": ["prompt"]})["accepted"] == ["prompt"]
    assert (draft_prompt(olga), olga("POST", "pull/").get("descriptions", {})) == (RULE, {})
    assert olga.refusal("POST", path)[1] == "decided"


def test_a_proposal_that_the_draft_moved_under_is_tried_again_and_keeps_the_move(model, olga):
    path = f"proposals/{tried(olga, add_to_prompt=RULE)['id']}/"
    model.push(prompt="Be brief.")
    assert olga("GET", path)["stale"]
    assert olga.refusal("POST", f"{path}accept/")[1] == "stale"
    do_queued_work()
    assert olga("POST", f"{path}accept/")["recommended"]
    assert draft_prompt(olga).splitlines() == ["Be brief.", RULE]


def test_a_proposal_cannot_undo_an_edit_of_the_same_line(model, olga):
    model.push(prompt="Revenue is everything.")
    path = f"proposals/{tried(olga, prompt=RULE)['id']}/accept/"
    model.push(prompt="Revenue is what finance says.")
    assert olga.refusal("POST", path, {"even_if_stale": True})[1] == "conflict"


def test_an_edited_proposal_loses_its_trial_and_what_was_seen_before(model, olga):
    path = f"proposals/{tried(olga, add_to_prompt=RULE)['id']}/"
    edited = olga("PUT", path, {"edit": {"add_to_prompt": OVERREACH}})
    assert (edited["trial"], edited["recommended"]) == (None, False)
    assert olga.refusal("POST", f"{path}accept/", {"seen_revision": 1})[1] == "edit_conflict"


def test_a_trial_that_breaks_a_case_must_be_named_to_be_accepted(model, olga):
    proposal = tried(olga, add_to_prompt=OVERREACH)
    path = f"proposals/{proposal['id']}/accept/"
    for body in ({}, {"seen_revision": 1}, {"seen_trial": 0}, {"even_if_stale": True}):
        assert olga.refusal("POST", path, body)[1] == "unseen_trial"
    assert olga("POST", path, {"seen_trial": proposal["trial"]["id"]})["status"] == "accepted"


@pytest.mark.parametrize(
    "edit",
    [
        {"prompt": f"Be brief.\n{RULE}"},
        {"prompt": f"Be brief.\nUse euros.\n{RULE}"},
        {"add_to_prompt": RULE},
    ],
)
def test_an_edit_keeps_what_the_draft_gained_since_the_proposal_was_made(model, olga, edit):
    model.push(prompt="Be brief.")
    made = olga("POST", "proposals/", {"title": "One", "edit": {"add_to_prompt": OVERREACH}})
    model.push(prompt="Be brief.\nUse euros.")
    olga("PUT", f"proposals/{made['id']}/", {"edit": edit})
    olga("POST", f"proposals/{made['id']}/accept/")
    assert draft_prompt(olga).replace("\n\n", "\n") == f"Be brief.\nUse euros.\n{RULE}"


def test_an_edit_of_a_line_that_a_colleague_changed_must_be_based_on_theirs(model, olga):
    model.push(skills={"tone": "Be brief."})
    edit = {"edit": {"skills": {"tone": "Be terse."}}}
    model.push(skills={"tone": "Be thorough."})
    made = olga(
        "POST", "proposals/", {"title": "One", "based_on": {"skill:tone": "Be brief."}, **edit}
    )
    path = f"proposals/{made['id']}/"
    assert olga.refusal("PUT", path, edit)[1] == "conflict"
    edited = olga("PUT", path, {"based_on": {"skill:tone": "Be thorough."}, **edit})
    assert (edited["stale"], edited["changes"][0]["before"]) == (False, "Be thorough.")


@pytest.mark.parametrize(
    ("text", "is_cautioned"),
    [("The SOUTH's orders are few.", True), ("Group by region, as in southern style.", False)],
)
def test_a_word_from_the_rows_of_its_evidence_is_cautioned(model, olga, text, is_cautioned):
    model.push(cases=[{"question": "Where do we sell?", "sql": "SELECT region FROM orders"}])
    run_suite(olga)
    body = {"title": "One", "edit": {"add_to_prompt": text}}
    assert olga("POST", "proposals/", body)["cautions"] == []
    # The same edit, now with evidence, joins the open proposal.
    duplicate = olga("POST", "proposals/", {**body, "results": [Result.objects.get().pk]})
    assert bool(duplicate["cautions"]) is is_cautioned


def test_a_name_that_only_the_agents_own_query_showed_is_cautioned(model, olga, shop):
    step = {"name": "run_sql", "output": 'Rows: 1\n["customer"]\n["Initech Ltd."]'}
    trace = shop.traces.create(source="playground", question="Who buys?", steps=[step])
    body = {"title": "One", "edit": {"add_to_prompt": "Initech ltd is big."}, "traces": [trace.pk]}
    [caution] = olga("POST", "proposals/", body)["cautions"]
    assert "a value from a result's rows" in caution


def test_what_a_proposal_may_not_do_is_refused(model, olga):
    others = ("evaluator", "row_security", "warehouse", "providers", "ci", "environments")
    refused = [
        *(({name: None}, "not_allowed") for name in others),
        ({"cases": [{"question": "how many orders", "sql": "SELECT 1"}]}, "not_allowed"),
        ({"cases": [{"question": "Gone?", "sql": "DELETE FROM orders"}]}, "bad_edit"),
        ({"cases": []}, "bad_edit"),
        ({"descriptions": {"orders.colour": "Red."}}, "bad_edit"),
        (
            {"skills": {"a": "select sum(o.total) from orders o where o.status='paid'"}},
            "pasted_reference",
        ),
        (
            {"cases": [{"question": "Takings?", "sql": REVENUE["sql"], "golden": True}]},
            "pasted_reference",
        ),
    ]
    for edit, code in refused:
        assert olga.refusal("POST", "proposals/", {"title": "No", "edit": edit})[1] == code, edit
