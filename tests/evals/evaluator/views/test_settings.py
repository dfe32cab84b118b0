import pytest

from evals.evaluator.rubric import DEFAULT_RUBRIC
from evals.models import Attempt
from tests.evals.runs.views.pages import ran, words
from tests.support.api import Api
from tests.support.commands import assay
from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripts import on_model, verdict
from tests.support.shop import ORDERS, WRONG_REVENUE, recorded
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.drafts.services import read_draft

FORM = {"kind": "model", "use_default": "on", "output": "pass_fail", "lowest": 1, "highest": 5}
FORM["probe"] = "review"


def submit(visitor, action, **fields):
    seen = read_draft(visitor.workspace).digests.get("evaluator", "")
    fields = {**FORM, "seen": seen, **fields}
    return visitor.post(visitor.url("evaluator"), action, htmx=action != "save", **fields)


@pytest.fixture
def model(shop, push_shop):
    with ModelServer(lambda body: verdict(True)).at_usual_port() as model:
        answers = recorded(ORDERS, {**WRONG_REVENUE, "text": "It is plenty."})
        push_shop(agent=answers, evaluator={"kind": "execution"}, **on_model(model))
        yield model


@pytest.fixture
def failure(model):
    return ran().results.get(outcome="failed")


def test_settings_are_saved_to_the_draft(shop, ed):
    rubric = DEFAULT_RUBRIC.replace("\n", "\r\n")
    submit(ed, "save", output="score", highest=10, threshold=7.5, sample_data="on", rubric=rubric)
    assert read_draft(shop).evaluator == EvaluatorSettings(
        kind="model", output="score", range=(1, 10), threshold=7.5, sample_data=True
    )


@pytest.mark.parametrize("strict", [None, True, False])
def test_forms_tolerance_and_strict_are_saved_shown_and_pulled(strict, shop, ed, cast):
    rules = {"allow": ["zero_rows"], "forbid": ["percent"], "tolerance": "0.5%"}
    submit(ed, "save", strict="" if strict is None else strict, **rules)
    saved = read_draft(shop).evaluator
    assert (saved.strict, rules.items() <= saved.as_json().items()) == (strict, True)
    page = ed.get("evaluator").text
    assert 'value="0.5%"' in page
    assert f'<option value="{"" if strict is None else strict}" selected>' in page
    pulled = Api(cast.ed)("POST", "pull/")["evaluator"]
    assert (pulled.get("strict"), rules.items() <= pulled.items()) == (strict, True)


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"output": "score", "threshold": 9}, "Give a score from 1 to 5."),
        ({"tolerance": "-1"}, "It cannot be negative."),
        ({"allow": "percent", "forbid": "percent"}, "cannot both pass and fail."),
        ({"highest": 1}, "It must be above the lowest score."),
        ({"lowest": "nan"}, "Enter a number."),
        ({"use_default": ""}, "Name a model, or use the default."),
    ],
)
def test_a_fault_is_named_and_nothing_typed_is_lost(shop, ed, fields, fault):
    text = words(submit(ed, "save", rubric="Be strict.", **fields))
    assert fault in text
    assert "Be strict." in text
    assert read_draft(shop).evaluator.kind == "execution"


def test_anothers_edit_is_replaced_only_by_a_second_save(shop, ed):
    seen = read_draft(shop).digests.get("evaluator", "")
    submit(ed, "save", rubric="Theirs.")
    refused = submit(ed, "save", rubric="Mine.", seen=seen)
    assert "since you loaded it" in words(refused)
    assert read_draft(shop).evaluator.rubric == "Theirs."
    assert read_draft(shop).digests["evaluator"] in refused.text


def test_a_viewer_and_a_saved_version_are_read_only(ed, vera):
    assay("save", "shop")
    assert "Save to draft" in ed.read("evaluator")
    assert "Save to draft" not in vera.read("evaluator") + ed.read("evaluator", v=1)
    assert submit(vera, "save").status_code == 403
    assert "cannot be edited" in words(ed.post(ed.url("evaluator", v=1), "save", **FORM))


def test_the_preview_is_exactly_what_a_trial_sends_and_nothing_is_stored(model, failure, ed):
    stored = list(Attempt.objects.values())
    fields = {"result": failure.pk, "rubric": "Be kind.", "sample_data": "on"}
    preview = submit(ed, "preview", **fields).context["trial"].messages
    assert model.requests == []
    assert "Needs review Model and execution disagree" in words(submit(ed, "try", **fields))
    [request] = model.requests
    assert request["messages"] == preview
    assert "Be kind." in prompt_of(request)
    assert "510.5" in prompt_of(request)
    assert list(Attempt.objects.values()) == stored
    assert read_draft(ed.workspace).evaluator.kind == "execution"


def test_a_trial_in_a_confidential_organization_sends_no_rows(model, failure, ed):
    assay("organization", "default", "--confidential")
    assert "Graded on SQL only" in words(submit(ed, "try", result=failure.pk, sample_data="on"))
    [request] = model.requests
    assert "510.5" not in prompt_of(request)
    assert "plenty" not in prompt_of(request)


def test_a_trial_without_a_model_says_so(ed):
    assert "needs a model" in words(submit(ed, "try", result=ran().results.first().pk))


def test_a_run_is_regraded_from_the_tab(failure, ed, shop):
    response = submit(ed, "regrade", run=failure.run_id)
    assert response["HX-Redirect"] == ed.url("run", shop.runs.get(regrades=failure.run).pk)
