import pytest

from feedback.calibration.labels import label_result
from feedback.calibration.replay import start_replay
from feedback.models import Label
from tests.evals.evaluator.views.test_settings import submit
from tests.evals.runs.views.pages import Visitor, ran, words
from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripts import numbered_cases, on_model, verdict
from tests.support.shop import recorded
from workspaces.drafts.services import read_draft
from workspaces.jobs.runner import perform_job
from workspaces.models import Job


@pytest.fixture
def false_passes(push_shop):
    """Gives wrong answers that a model has passed. It fails them only if told to be strict."""
    with ModelServer(lambda body: verdict("Be strict." not in prompt_of(body))) as model:

        def false_passes(count):
            cases = numbered_cases(count)
            agent = recorded(*({**case, "sql": "SELECT -1"} for case in cases))
            lenient = {"kind": "model", "strict": False}
            push_shop(cases=cases, agent=agent, evaluator=lenient, **on_model(model))
            return list(ran().results.all())

        yield false_passes


def test_a_viewer_disputes_a_verdict_and_must_say_why(false_passes, vera):
    [result] = false_passes(1)
    address = vera.url("result", result.pk)
    assert "Say why the verdict is wrong." in words(vera.post(address, "should_fail"))
    assert "x" * 5001 in words(vera.post(address, "should_fail", note="x" * 5001))
    vera.post(address, "should_fail", note="It is <b>negative.")
    assert "Disputed by vera" in vera.read("result", result.pk)
    assert "It is <b>negative." in vera.read("labels", show="false_passes")
    assert "No labels match" in vera.read("labels", show="false_failures")
    assert "It passed 0 agreed 1 false pass " in vera.read("evaluator")
    vera.post(address, "unlabel")
    assert not Label.objects.exists()


def test_labelling_from_the_queue_leads_to_the_next_disagreement(false_passes, vera):
    second, first = false_passes(2)
    assert "disagree on 2 answers" in vera.read("disagreements")
    following = vera.post(vera.url("result", first.pk, queue=1), "should_pass").url
    assert following == vera.url("result", second.pk, queue=1)
    assert vera.post(following, "should_pass").url == vera.url("disagreements")
    assert "Nothing to review" in vera.read("disagreements")


def test_unsaved_settings_are_replayed_and_then_adopted(false_passes, shop, cast, ed, vera):
    [result] = false_passes(1)
    assert "No result has a label yet" in words(submit(ed, "replay"))
    label_result(result, should_pass=False, note="Wrong.", by=cast.vera)
    address = submit(ed, "replay", rubric="Be strict.")["HX-Redirect"]
    job = Job.objects.get(kind="replay")
    assert "a queued replay will wait" in ed.read("replay", job.pk)
    perform_job(job.pk)
    page = ed.get("replay", job.pk)
    assert "Now right: 1" in words(page)
    assert "1 → 0" in vera.read("replays")
    assert "Adopt" not in vera.read("replay", job.pk)
    assert vera.post(address, "adopt", seen=page.context["seen"]).status_code == 403
    assert "since you loaded it" in words(ed.post(address, "adopt", seen="stale"))
    assert read_draft(shop).evaluator.rubric == ""
    ed.post(address, "adopt", seen=page.context["seen"])
    assert read_draft(shop).evaluator.rubric == "Be strict."


def test_an_outsider_sees_no_label_or_replay(false_passes, push_shop, shop, cast):
    [result] = false_passes(1)
    label_result(result, should_pass=True, by=cast.vera)
    job = start_replay(shop, read_draft(shop).evaluator.replace(kind="execution"), by=cast.ed)
    sam = Visitor(cast.sam, push_shop(workspace="theirs", organization="elsewhere"))
    assert sam.get("replay", job.pk).status_code == 404
    assert sam.post(sam.url("result", result.pk), "should_pass").status_code == 404
    assert "No labels yet" in sam.read("labels")
    assert "No replays yet" in sam.read("replays")


def test_the_number_of_queries_is_the_same_for_few_rows_and_for_many(false_passes, shop, cast, ed):
    def counts(size):
        for result in false_passes(2 * size)[-size:]:
            label_result(result, should_pass=True, by=cast.vera)
        job = start_replay(shop, read_draft(shop).evaluator.replace(kind="execution"), by=cast.ed)
        perform_job(job.pk)
        routes = ["evaluator", "disagreements", "labels", "replays"]
        return [*map(ed.queries, routes), ed.queries("replay", job.pk)]

    assert counts(1) == counts(6)
