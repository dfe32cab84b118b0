import pytest

from assay.core.errors import InvalidInput, NotFound
from evals.models import Result, Run
from evals.runs.creation import RunSettings, create_run
from evals.runs.target import draft_target
from feedback.calibration.agreement import agreement_report, disagreement_queue
from feedback.calibration.labels import label_of, label_result, remove_label
from tests.evals.runs.views.pages import EMPTY_REFERENCE, ran
from tests.support.commands import assay
from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripts import numbered_cases, on_model, verdict
from tests.support.shop import ORDERS, REVENUE, WRONG_REVENUE, recorded
from workspaces.accounts.access import Forbidden
from workspaces.models import AuditEntry


def test_a_label_changes_no_result_and_no_gate(push_shop, cast):
    shop = push_shop(agent=recorded(ORDERS, WRONG_REVENUE))
    assay("save", "shop")
    before = list(Result.objects.values()), list(Run.objects.values())
    label_result(shop.results.get(outcome="failed"), should_pass=True, note="Fine.", by=cast.olga)
    assert (list(Result.objects.values()), list(Run.objects.values())) == before
    assert shop.versions.get().checks == "failed"
    assert assay("promote", "shop", 1).status == 1


def test_a_later_label_replaces_the_earlier_and_the_audit_log_keeps_both(cast):
    result = ran().results.first()
    label_result(result, should_pass=False, note="Counts open orders.", by=cast.vera)
    label_result(result, should_pass=True, by=cast.ed)
    assert (label_of(result).should_pass, label_of(result).given_by) == (True, "ed")
    entries = AuditEntry.objects.filter(action="result.labelled").order_by("pk")
    assert [entry.details for entry in entries] == [["Counts open orders."], []]


def test_who_may_label_and_remove(shop, cast):
    result = ran().results.first()
    with pytest.raises(NotFound):
        label_result(result, should_pass=True, by=cast.sam)
    label_result(result, should_pass=True, by=cast.olga)
    with pytest.raises(Forbidden):
        remove_label(result, by=cast.vera)
    remove_label(result, by=cast.ed)
    assert label_of(result) is None
    waiting = create_run(shop, draft_target(shop), RunSettings(), trigger="manual", by=cast.ed)
    with pytest.raises(InvalidInput, match="no verdict yet"):
        label_result(waiting.results.first(), should_pass=True, by=cast.ed)


def test_agreement_is_counted_and_leaves_out_errors(push_shop, cast):
    cases = [*numbered_cases(10), EMPTY_REFERENCE]
    wrong = [{**case, "sql": "SELECT -1"} for case in cases]
    shop = push_shop(cases=cases, agent=recorded(*cases[:5], *wrong[5:]))
    for result, says in zip(ran().results.all(), "YYYYNYYNNNY", strict=True):
        label_result(result, should_pass=says == "Y", note="So.", by=cast.vera)
    calibration = agreement_report(shop)
    found = calibration.overall
    assert (found.true_passes, found.false_passes, found.false_failures) == (4, 1, 2)
    # They agree on 0.7, and chance would give 0.5 * 0.6 + 0.5 * 0.4.
    assert (found.size, found.kappa) == (10, pytest.approx(0.4))
    assert (calibration.by_evaluator, calibration.without_verdict) == ({"execution": found}, 1)


def test_the_queue_has_passes_first_and_each_answer_once_until_it_is_labelled(push_shop, cast):
    [agreed] = numbered_cases(1)
    with ModelServer(lambda body: verdict(ORDERS["question"] not in prompt_of(body))) as model:
        shop = push_shop(
            cases=[REVENUE, ORDERS, agreed],
            agent=recorded(WRONG_REVENUE, ORDERS, agreed),
            evaluator={"kind": "model"},
            **on_model(model),
        )
        older, newer = ran(), ran()
    passed, failed, _ = newer.results.values_list("pk", flat=True)
    assert disagreement_queue(shop) == [passed, failed]
    label_result(older.results.first(), should_pass=True, by=cast.vera)
    assert disagreement_queue(shop) == [failed]
