"""Versions, and their checks on save."""

import pytest

from assay.core.errors import Refused
from evals.execution.executor import RunExecutor
from evals.execution.services import stop_run
from evals.gate.services import promote
from evals.gate.versions import draft_digest, restore_version, save_version
from evals.runs.regrade import regrade_run
from evals.runs.weakened_checks import eased_tests
from tests.evals.gate.steps import WRONG_AGENT, execute, live, refusal, saved
from tests.support.agent_server import AgentServer, Fault
from tests.support.commands import assay
from tests.support.model_server import ModelServer
from tests.support.scripts import http_agent, numbered_cases, on_model, right_answer, verdict
from tests.support.shop import ORDERS, REGIONS, REVENUE, WRONG_REVENUE
from workspaces.accounts.access import LOCAL
from workspaces.drafts.context import Context
from workspaces.drafts.services import EditConflict, edit_draft, read_draft
from workspaces.drafts.snapshots import read_snapshot


def test_a_failed_version_is_kept_and_has_no_way_to_go_live(push_shop):
    shop = push_shop(agent=WRONG_AGENT)
    assert saved(shop).checks == "failed"
    push_shop(ci=False)
    assert refusal("promote", "shop", 1) == (1, "not_passed")
    assert refusal("deploy", "shop", 1, "production", "--retest") == (1, "not_passed")
    assert refusal("recheck", "shop", 1) == (1, "nothing_to_recheck")
    push_shop(environments={"production": {"require_tests": False}})
    assert refusal("deploy", "shop", 1, "production") == (1, "not_passed")
    assert live() == {"production": None}


def test_a_broken_rule_fails_a_version_whose_cases_all_pass(push_shop):
    shop = push_shop(**{**REGIONS, "users": {"nora": {"region": "north"}, "ned": {}}})
    version = saved(shop)
    assert (version.checks, version.runs.get().passed) == ("failed", 2)


def test_a_run_by_hand_or_a_regrade_never_counts(push_shop):
    with ModelServer([verdict(False)]) as model:
        shop = push_shop(**on_model(model), evaluator={"kind": "model"})
        version = saved(shop)
        model.script = [verdict(True)]
        assert execute(regrade_run(version.runs.get(), by=LOCAL)).outcome == "passed"
        assert assay("run", "shop", "--against", 1).status == 0
    assert refusal("promote", "shop", 1) == (1, "not_passed")


def test_checks_that_are_running_or_were_stopped_are_not_a_pass(shop):
    _, run = save_version(shop, by=LOCAL)
    assert refusal("promote", "shop", 1) == (1, "not_passed")
    assert f"--resume {run.pk}" in assay("recheck", "shop", 1).err
    stop_run(run, by=LOCAL)
    assert shop.versions.get().checks == "error"
    assert refusal("promote", "shop", 1) == (1, "not_passed")
    assert assay("run", "shop", "--resume", run.pk).status == 2
    assert assay("recheck", "shop", 1).status == 0
    assert assay("promote", "shop", 1).status == 0


def test_stopping_checks_does_not_erase_a_failure(push_shop):
    shop = push_shop(agent=WRONG_AGENT, cases=[REVENUE, ORDERS, *numbered_cases(3)], concurrency=1)
    _, run = save_version(shop, by=LOCAL)
    executor = RunExecutor(run, on_progress=lambda now: now.failed and stop_run(now, by=LOCAL))
    assert executor.execute().status == "stopped"
    assert shop.versions.get().checks == "failed"


@pytest.mark.parametrize(("later", "status"), [("SELECT 1", 0), ("SELECT 9", 1)])
def test_only_the_errors_are_run_again(later, status, push_shop):
    with AgentServer(lambda b: Fault(400) if b["question"] == "1" else right_answer(b)) as agent:
        shop = push_shop(agent=http_agent(agent), cases=numbered_cases(2))
        assert assay("save", "shop").status == 3
        assert refusal("promote", "shop", 1) == (1, "not_passed")
        agent.script, agent.requests = [{"sql": later}], []
        assert assay("recheck", "shop", 1).status == status
    assert [body["question"] for body in agent.requests] == ["1"]
    assert assay("promote", "shop", 1).status == status
    assert shop.versions.count() == 1


@pytest.mark.parametrize(
    ("keys", "flags", "code"),
    [
        ({"cases": []}, [], "no_cases"),
        ({"cases": [], "environments": {"production": {}}}, [], "no_cases"),
        ({}, ["--unverified"], "checks_are_on"),
        ({"ci": False}, [], "needs_acknowledgement"),
    ],
)
def test_a_refused_save_makes_no_version(keys, flags, code, push_shop):
    shop = push_shop(**keys)
    assert refusal("save", "shop", *flags) == (1, code)
    assert not shop.versions.exists()


def test_checks_that_cannot_start_make_no_version(push_shop):
    shop = push_shop(agent={"kind": "builtin"})
    assert refusal("save", "shop") == (2, "no_model")
    assert not shop.versions.exists()


def test_an_unverified_version_goes_live_and_stays_marked(push_shop):
    shop = push_shop(ci=False, agent=WRONG_AGENT)
    assert saved(shop, unverified=True).checks == "unverified"
    assert "unverified" in assay("promote", "shop", 1).out
    assert (live(), shop.versions.get().checks) == ({"production": 1}, "unverified")


def test_an_organization_that_requires_checks_locks_them_and_stops_the_unverified(push_shop):
    shop = push_shop(ci=False)
    promote(saved(shop, unverified=True), by=LOCAL)
    promote(saved(shop, unverified=True), by=LOCAL)
    assay("organization", "default", "--require-ci")
    assert refusal("promote", "shop", 1) == (1, "required_by_organization")
    assert refusal("rollback", "shop") == (1, "required_by_organization")
    assert refusal("save", "shop", "--unverified") == (1, "checks_are_on")
    assert saved(shop).checks == "passed"
    push_shop(ci=True)
    for keys in ({"ci": False}, {"environments": {"production": {"require_tests": False}}}):
        with pytest.raises(Refused, match="requires checks"):
            push_shop(**keys)


def test_a_version_keeps_the_models_that_were_in_force(push_shop):
    with ModelServer([verdict(True)]) as model:
        shop = push_shop(**on_model(model, "first"), evaluator={"kind": "model"})
        saved(shop)
        push_shop(**on_model(model, "second"))
        assay("run", "shop", "--against", 1)
        assert {body["model"] for body in model.requests} == {"first"}
        assert saved(shop).cautions == [
            "Since v1: changed the evaluator's model from first to second"
        ]


def test_a_new_threshold_never_rewrites_a_decision(push_shop):
    scored = {"kind": "model", "output": "score"}
    with ModelServer([verdict(score=3)]) as model:
        shop = push_shop(**on_model(model), evaluator={**scored, "threshold": 4})
        version = saved(shop)
    push_shop(evaluator={**scored, "threshold": 2})
    assert version.runs.get().failed == 2
    assert refusal("promote", "shop", 1) == (1, "not_passed")


def test_saving_lists_what_was_eased_since_the_live_version(push_shop):
    shop = push_shop(ci=False, hidden_tables=["customers"], **REGIONS)
    guards = {"validator:tone": {"schema": {}}, "shortfall:1": {"question": "Hi", "text": "No."}}
    edit_draft(shop, guards, seen={}, by=LOCAL)
    promote(saved(shop, unverified=True), by=LOCAL)
    eased = {"cases": [WRONG_REVENUE], "agent": WRONG_AGENT, "hidden_tables": [], "force": True}
    push_shop(**eased, evaluator={"strict": True})
    saved(shop, unverified=True)
    edit_draft(shop, dict.fromkeys(guards), seen=read_draft(shop).digests, by=LOCAL)
    assert sorted(saved(shop, unverified=True).cautions) == [
        "Since v1: changed the evaluator's strict",
        "Since v1: changed the reference of the case revenue",
        "Since v1: removed a bad example for 'Hi'",
        "Since v1: removed the case orders",
        "Since v1: removed the exit validator tone",
        "Since v1: removed the row-security rule `region = {{user.region}}` on every table with "
        "its columns",
        "Since v1: stopped hiding the table customers",
    ]


@pytest.mark.parametrize(
    ("before", "after", "eased"),
    [
        ({}, {"allow": ["zero_rows"]}, ["allowed zero_rows"]),
        ({"forbid": ["percent"]}, {}, ["stopped forbidding percent"]),
        ({}, {"tolerance": 0.5}, ["widened the tolerance from none to 0.5"]),
        ({"tolerance": 5}, {"tolerance": "1%"}, ["widened the tolerance from 5.0 to 1%"]),
        ({"tolerance": "10%"}, {"tolerance": "9%"}, []),
        ({"allow": ["zero_rows"], "tolerance": 1}, {"forbid": ["percent"]}, []),
    ],
)
def test_eased_forms_and_tolerances_are_listed_and_tightened_ones_are_not(before, after, eased):
    def of_evaluator(rules):
        return Context({"case:orders": ORDERS, "evaluator": {"kind": "execution", **rules}})

    def of_case(rules):
        return Context({"case:orders": ORDERS | rules})

    for context, where in [(of_evaluator, "every case"), (of_case, "the case orders")]:
        found = eased_tests(context(before), context(after))
        assert found == [f"{each} for {where}" for each in eased]


def test_a_restored_draft_equals_the_version_and_leaves_production_alone(push_shop):
    shop = push_shop(prompt="First.")
    first = saved(shop)
    push_shop(prompt="Second.", cases=[REVENUE], skills={"tax": "Leave it out."})
    promote(saved(shop), by=LOCAL)
    restore_version(first, by=LOCAL)
    assert list(read_draft(shop).items.items()) == list(read_snapshot(first.snapshot).items.items())
    assert live() == {"production": 2}


def test_a_draft_that_changed_since_it_was_shown_is_neither_saved_nor_replaced(push_shop):
    shop = push_shop()
    version, seen = saved(shop), draft_digest(read_draft(shop))
    push_shop(prompt="Someone else's.")
    with pytest.raises(EditConflict):
        save_version(shop, seen=seen, by=LOCAL)
    with pytest.raises(EditConflict):
        restore_version(version, seen=seen, by=LOCAL)
