from tests.evals.audit.scenes import LARGE, audit, case
from tests.support.commands import assay
from tests.support.model_server import Fault, ModelServer, prompt_of
from tests.support.scripts import on_model, verdict
from tests.support.shop import REGIONS


def passes(report):
    tried = report["evaluator"]
    tallies = (tried[truth] for truth in ("wrong", "lucky", "right"))
    return [
        (each["passed"], each["passed"] + each["failed"] + each["needs_review"]) for each in tallies
    ]


def judged_by(model, **settings):
    return {"evaluator": {"kind": "model", **settings}, **on_model(model)}


def test_execution_passes_a_lucky_answer_only_where_a_counterexample_is_a_mark(push_shop):
    push_shop(cases=[LARGE])
    assert passes(audit("--evaluator")) == [(0, 1), (0, 1), (1, 1)]
    push_shop(cases=[LARGE], evaluator={"kind": "execution", "probe": "mark"})
    assert passes(audit("--evaluator")) == [(0, 1), (1, 1), (1, 1)]


def test_a_model_that_approves_anything_is_shown_up_and_asked_only_on_request(push_shop):
    with ModelServer(lambda body: verdict(True)) as model:
        push_shop(cases=[LARGE], **judged_by(model, strict=False, probe="mark"))
        assert audit()["evaluator"] is None
        assert audit("--evaluator", "--estimate")["estimate"]["model_calls"] == 3
        assert model.requests == []
        report = audit("--evaluator")
    assert passes(report) == [(1, 1), (1, 1), (1, 1)]
    assert "can let through" in report["evaluator"]["summary"]
    assert [each["truth"] for each in report["evaluator"]["misgraded"]] == ["wrong", "lucky"]


def test_what_is_held_for_review_is_counted_and_is_no_pass(push_shop):
    with ModelServer(lambda body: verdict(True)) as model:
        push_shop(cases=[LARGE], **judged_by(model, probe="mark"))
        report = audit("--evaluator")
    assert passes(report)[0] == (0, 1)
    assert report["evaluator"]["summary"].endswith("It held 1 for review.")


def test_a_model_that_is_down_is_not_counted_as_strict(push_shop):
    with ModelServer(lambda body: Fault(401)) as model:
        push_shop(cases=[LARGE], **judged_by(model))
        assert passes(audit("--evaluator", status=3)) == [(0, 0)] * 3


def test_a_confidential_organizations_rows_stay_from_the_model(push_shop):
    names = case("names", "SELECT name FROM customers WHERE id < 3")
    with ModelServer(lambda body: verdict(False)) as model:
        push_shop(cases=[names], **judged_by(model, sample_data=True))
        for flag, is_sent in [("--no-confidential", True), ("--confidential", False)]:
            assert assay("organization", "default", flag).status == 0
            model.requests.clear()
            audit("--evaluator")
            assert model.requests
            assert any("Ada" in prompt_of(each) for each in model.requests) is is_sent


def test_as_an_end_user_the_model_is_sent_only_that_users_rows(push_shop):
    names = case("names", "SELECT name FROM customers WHERE id > 1")
    with ModelServer(lambda body: verdict(False)) as model:
        push_shop(cases=[names], **judged_by(model, sample_data=True), **REGIONS)
        audit("--evaluator", "--as", "nora")
    sent = "".join(map(prompt_of, model.requests))
    assert ("Bo" in sent, "Cy" in sent) == (True, False)
