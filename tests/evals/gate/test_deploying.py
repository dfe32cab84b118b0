"""Environments, and what may go live in them."""

import pytest

from assay.core.errors import Refused
from evals.execution.services import stop_run
from evals.gate.services import deploy, promote
from tests.evals.gate.steps import PRODUCTION, WRONG_AGENT, deployed, finished, live, refusal, saved
from tests.support.commands import assay
from tests.support.shop import REGIONS, SHOP, make_shop
from tests.support.warehouses import write
from workspaces.accounts.access import LOCAL

UNTESTED = {"require_tests": False}
ALL_PAID = "UPDATE orders SET status = 'paid';"  # On such data, the wrong agent is right.
LUCK_PASSES = {"kind": "execution", "probe": "mark"}


@pytest.fixture
def lucky(tmp_path):
    return f"sqlite:///{make_shop(tmp_path / 'lucky.sqlite', SHOP + ALL_PAID)}"


def test_each_environment_tests_on_its_own_warehouse(push_shop, lucky):
    shop = push_shop(environments={"staging": {"warehouse": lucky}, **PRODUCTION})
    deployed(saved(shop))
    push_shop(agent=WRONG_AGENT, evaluator=LUCK_PASSES)
    version = saved(shop)
    assert (version.checks, version.runs.count()) == ("deferred", 0)
    assert deployed(version, "staging").status == "deployed"
    failed = deployed(version)
    assert (failed.status, failed.run.trigger_label) == ("failed", "Deploy v2 to production")
    assert live() == {"staging": 2, "production": 1}
    assert refusal("promote", "shop", 2) == (1, "has_environments")


def test_an_environment_without_tests_takes_a_version_as_unverified(push_shop):
    shop = push_shop(environments={"production": UNTESTED}, agent=WRONG_AGENT)
    deployment = deployed(saved(shop))
    assert (deployment.run, deployment.detail) == (None, "It went live unverified.")


@pytest.mark.parametrize("where", ["staging", "production"])
def test_production_never_takes_a_known_failure_on_trust(where, push_shop):
    environments = {"sandbox": UNTESTED, "staging": {}, "production": UNTESTED}
    version = saved(push_shop(environments=environments, agent=WRONG_AGENT))
    assert deployed(version, where, retest=True).status == "failed"
    assert deployed(version).status == "failed"
    assert f"failed in {where}" in deployed(version, "sandbox").detail
    assert live() == {"sandbox": 1, "staging": None, "production": None}


def test_removing_the_environment_does_not_erase_a_failure_in_it(push_shop):
    version = saved(push_shop(ci=False, agent=WRONG_AGENT), unverified=True)
    push_shop(environments={"staging": {}})
    deployed(version, "staging")
    push_shop(environments={})
    assert assay("promote", "shop", 1).status == 1


def test_an_organization_that_requires_checks_overrides_a_switch_that_was_off(push_shop):
    version = saved(push_shop(environments={"production": UNTESTED}, agent=WRONG_AGENT))
    assay("organization", "default", "--require-ci")
    assert deployed(version).status == "failed"


def test_a_deferred_version_is_not_promoted_once_the_environments_are_gone(push_shop):
    saved(push_shop(environments=PRODUCTION))
    push_shop(environments={})
    assert refusal("promote", "shop", 1) == (1, "not_passed")


def test_a_version_without_cases_never_passes_an_environments_tests(push_shop):
    saved(push_shop(environments=PRODUCTION, ci=False, cases=[]))
    assert refusal("deploy", "shop", 1, "production") == (1, "no_cases")


def test_rolling_back_to_a_version_that_passed_there_needs_no_run_or_warehouse(push_shop, tmp_path):
    shop = push_shop(environments=PRODUCTION)
    first = deployed(saved(shop))
    deployed(saved(shop))
    (tmp_path / "shop.sqlite").unlink()
    back = assay("rollback", "shop", "--json").json
    assert (back["version"], back["status"], back["run"]) == (1, "deployed", first.run_id)
    assert refusal("rollback", "shop") == (2, "invalid_input")


def test_a_pass_on_another_warehouse_does_not_vouch_for_a_rollback(push_shop, lucky):
    environments = {"production": {"warehouse": lucky}}
    shop = push_shop(environments=environments, agent=WRONG_AGENT, evaluator=LUCK_PASSES)
    deployed(saved(shop))
    push_shop(
        environments={"production": {"warehouse": "sqlite:///shop.sqlite"}}, evaluator=LUCK_PASSES
    )
    deployed(saved(shop))
    assert assay("rollback", "shop").status == 1
    assert live() == {"production": 2}


def test_a_later_failure_outranks_an_earlier_pass(push_shop, lucky):
    version = saved(push_shop(warehouse=lucky, agent=WRONG_AGENT, evaluator=LUCK_PASSES))
    write(lucky, "UPDATE orders SET status = 'open' WHERE id = 1")
    assert deployed(version, retest=True).status == "failed"
    assert finished(promote(version, by=LOCAL)).status == "failed"


@pytest.mark.parametrize("change", [{"warehouse": "sqlite:///shop.sqlite"}, {"test_as": "nora"}])
def test_checks_that_no_longer_hold_are_run_again_on_promotion(change, push_shop, lucky):
    write(lucky, "UPDATE orders SET status = 'open' WHERE id = 2")  # One of Nora's.
    keys = {**REGIONS, "agent": WRONG_AGENT, "warehouse": lucky, "test_as": "sol"}
    keys["evaluator"] = LUCK_PASSES
    version = saved(push_shop(**keys))
    assert version.checks == "passed"
    push_shop(**keys | change)
    assert assay("promote", "shop", 1).status == 1
    assert live() == {"production": None}


@pytest.mark.parametrize("change", ["warehouse", "attribute", "removal", "policy"])
def test_what_changes_during_the_tests_blocks_the_deployment(change, push_shop, lucky):
    shop = push_shop(ci=False, **REGIONS)
    version = saved(shop, unverified=True)
    push_shop(environments={"production": {"test_as": "nora"}}, **REGIONS)
    deployment = deploy(version, "production", by=LOCAL)
    if change == "policy":
        assay("organization", "default", "--require-ci")
    else:
        keys = {
            "warehouse": {"environments": {"production": {"warehouse": lucky}}},
            "attribute": {"users": {"nora": {"region": "south"}}},
            "removal": {"environments": {"staging": {}}},
        }
        push_shop(**keys[change])
    assert (finished(deployment).status, deployment.run.passed) == ("blocked", 2)
    assert not any(live().values())


def test_a_stopped_deployment_can_be_continued_unless_a_later_one_went_live(push_shop):
    shop = push_shop(environments=PRODUCTION)
    for _ in range(3):
        stop_run(deploy(saved(shop), "production", by=LOCAL).run, by=LOCAL)
    assert live() == {"production": None}
    assert assay("recheck", "shop", 2, "production").status == 0
    assert assay("recheck", "shop", 1, "production").status == 1
    assert live() == {"production": 2}


@pytest.mark.parametrize(
    "keys",
    [
        {"row_security": []},
        {"row_security": [{"filter": "region = {{user.region}} OR 1 = 1"}]},
        {"row_security": [{"table": "orders", "filter": "region = {{user.region}}"}]},
    ],
)
def test_easing_a_rule_needs_an_approval_of_that_very_change(keys, push_shop):
    shop = push_shop(**REGIONS)
    promote(saved(shop), by=LOCAL)
    push_shop(**keys)
    saved(shop)
    version = saved(shop)  # A version in between hides nothing.
    assert refusal("promote", "shop", 3) == (1, "needs_approval")
    with pytest.raises(Refused, match="must approve"):
        promote(version, approved=["something else"], by=LOCAL)
    assert assay("promote", "shop", 3, "--approve-row-security").status == 0
    assert "region = {{user.region}}" in shop.audit_log.first().details[0]


def test_a_new_rule_needs_no_approval_and_rolling_it_back_does(push_shop):
    shop = push_shop()
    promote(saved(shop), by=LOCAL)
    push_shop(**REGIONS)
    assert promote(saved(shop), by=LOCAL).status == "deployed"
    assert refusal("rollback", "shop") == (1, "needs_approval")


def test_a_new_environment_is_no_way_round_an_approval(push_shop):
    shop = push_shop(environments=PRODUCTION, **REGIONS)
    deployed(saved(shop))
    with pytest.raises(Refused, match="offline"):
        push_shop(environments={"other": {}})
    push_shop(environments={"other": {}}, force=True)
    saved(shop)
    assert refusal("deploy", "shop", 2, "other") == (1, "needs_approval")


def test_a_rule_that_went_live_during_the_tests_is_not_dropped_unseen(push_shop):
    shop = push_shop(environments=PRODUCTION, **REGIONS)
    with_rule = deploy(saved(shop), "production", by=LOCAL)
    push_shop()
    without = deploy(saved(shop), "production", by=LOCAL)
    assert [finished(each).status for each in (with_rule, without)] == ["deployed", "blocked"]
