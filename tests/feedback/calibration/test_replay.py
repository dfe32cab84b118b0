import pytest

from assay.core.errors import Cancelled, InvalidInput, Refused
from evals.execution.executor import RunExecutor
from evals.models import Attempt
from evals.runs.regrade import regrade_run
from feedback.calibration.labels import label_result
from feedback.calibration.replay import perform_replay, replayed_rows, start_replay
from tests.evals.runs.views.pages import ran
from tests.support.commands import assay
from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripts import on_model, verdict
from tests.support.shop import ORDERS, REGIONS, REVENUE, WRONG_REVENUE, recorded
from workspaces.accounts.access import LOCAL, Forbidden
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.jobs.runner import Work, perform_job

BY_MODEL = EvaluatorSettings(kind="model")
WITH_ROWS = BY_MODEL.replace(sample_data=True)


def label_all(run, should_pass=True):
    for result in run.results.all():
        label_result(result, should_pass=should_pass, note="A private note.", by=LOCAL)
    return run


def performed(job):
    perform_job(job.pk)
    job.refresh_from_db()
    assert job.status == "finished", job.problem
    return job


def changes(job):
    return sorted(row.change for row in replayed_rows(job))


@pytest.fixture
def shop_on(push_shop):
    """The shop with one right answer and one wrong, graded by execution, and a model at hand."""

    def shop_on(model, **keys):
        keys.setdefault("agent", recorded(ORDERS, WRONG_REVENUE))
        return push_shop(evaluator={"kind": "execution"}, **on_model(model), **keys)

    return shop_on


def test_it_sets_new_verdicts_beside_the_stored_ones_and_changes_nothing(shop_on):
    with ModelServer(lambda body: verdict(REVENUE["question"] in prompt_of(body))) as model:
        shop = shop_on(model, prices={"scripted": {"input": 1000, "output": 0}})
        label_all(ran())
        stored = list(Attempt.objects.values())
        job = performed(start_replay(shop, BY_MODEL.replace(strict=False), by=LOCAL))
    assert changes(job) == ["now_right", "now_wrong"]
    assert (job.result["model"], job.result["cost_usd"]) == ("scripted", pytest.approx(0.2))
    assert list(Attempt.objects.values()) == stored
    assert "private" not in "".join(map(prompt_of, model.requests))


def test_an_answer_that_gets_no_verdict_is_left_out_of_both_sides(shop_on):
    def reply(body):
        return "Hm." if REVENUE["question"] in prompt_of(body) else verdict(True)

    with ModelServer(reply) as model:
        shop = shop_on(model)
        label_all(ran())
        job = performed(start_replay(shop, BY_MODEL, by=LOCAL))
    assert changes(job) == ["no_verdict", "still_right"]
    assert job.result["before"] == job.result["after"]
    assert (job.result["after"]["size"], job.result["left_out"]) == (1, 1)


def test_rows_are_those_of_the_results_own_end_user(shop_on):
    with ModelServer(lambda body: verdict(True)) as model:
        shop = shop_on(model, cases=[REVENUE], **REGIONS)
        label_all(ran("--as", "nora"))
        shop_on(model, cases=[REVENUE], users=REGIONS["users"])
        performed(start_replay(shop, WITH_ROWS, by=LOCAL))
    [request] = model.requests
    assert "[60.5]" in prompt_of(request)
    assert "510.5" not in prompt_of(request)


def test_no_rows_leave_once_the_organization_is_confidential(shop_on):
    with ModelServer(lambda body: verdict(True)) as model:
        shop = shop_on(model, cases=[REVENUE])
        label_all(ran())
        queued = start_replay(shop, WITH_ROWS, by=LOCAL)
        assay("organization", "default", "--confidential")
        performed(queued)
    [request] = model.requests
    assert "510.5" not in prompt_of(request)
    shop.refresh_from_db()
    with pytest.raises(Refused, match="confidential"):
        start_replay(shop, WITH_ROWS, by=LOCAL)


def test_every_attempt_must_pass_and_a_regraded_answer_counts_once(push_shop):
    shop = push_shop(cases=[REVENUE], agent=recorded(REVENUE, WRONG_REVENUE))
    run = label_all(ran("--attempts", 2))
    label_all(RunExecutor(regrade_run(run, by=LOCAL)).execute(), should_pass=False)
    job = performed(start_replay(shop, EvaluatorSettings(kind="execution"), by=LOCAL))
    assert [(row.after, row.should_pass) for row in replayed_rows(job)] == [("failed", False)]


def test_answers_from_another_warehouse_get_no_verdict(push_shop, shop, tmp_path):
    label_all(ran())
    (tmp_path / "other.sqlite").write_bytes((tmp_path / "shop.sqlite").read_bytes())
    push_shop(warehouse="sqlite:///other.sqlite")
    label_all(ran())
    job = performed(start_replay(shop, EvaluatorSettings(kind="execution"), by=LOCAL))
    assert changes(job) == ["no_verdict", "no_verdict", "still_right", "still_right"]


def test_a_stopped_replay_asks_the_model_no_more(shop_on):
    with ModelServer(lambda body: work.cancel.set() or verdict(True)) as model:
        shop = shop_on(model, concurrency=1)
        label_all(ran())
        work = Work(start_replay(shop, BY_MODEL, by=LOCAL))
        with pytest.raises(Cancelled):
            perform_replay(work)
    assert len(model.requests) == 1


def test_it_needs_an_editor_and_a_model(shop, cast):
    label_all(ran())
    with pytest.raises(Forbidden):
        start_replay(shop, BY_MODEL, by=cast.vera)
    with pytest.raises(InvalidInput, match="needs a model"):
        start_replay(shop, BY_MODEL, by=cast.ed)
