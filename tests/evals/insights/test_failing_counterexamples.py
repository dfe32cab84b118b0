from tests.evals.insights.scenes import LARGE, LUCKY, probing
from tests.support.api import Api, do_queued_work
from tests.support.commands import assay
from tests.support.scripts import reasons, run_shop
from tests.support.shop import recorded


def test_a_counterexample_fails_the_case_without_the_flag_and_is_made_once(push_shop, searches):
    push_shop(**LUCKY, **probing("fail"))
    for ran in (run_shop(), run_shop()):
        assert (ran.status, reasons(ran)) == (1, ["right_by_luck"])
        assert ran.json["results"][0]["counterexample"]
        assert ran.json["insights"]["finds"] == 1
    assert len(searches) == 1


def test_the_gate_waits_for_the_probe_and_then_refuses(cast, push_shop):
    push_shop(**LUCKY, **probing("fail"))
    ed = Api(cast.ed)
    assert ed("POST", "versions/", {})["checks"] == "running"
    assert assay("promote", "shop", 1).status != 0
    do_queued_work()
    assert ed("GET", "versions/1/")["checks"] == "failed"
    assert assay("promote", "shop", 1).status == 1


def test_a_probe_that_runs_out_of_time_is_no_pass_and_is_not_kept(push_shop, monkeypatch):
    push_shop(**LUCKY, **probing("fail"))
    with monkeypatch.context() as hurried:
        hurried.setattr("assay.core.limits.DECIDING_PROBE_SECONDS", 0)
        ran = run_shop()
    assert (ran.status, reasons(ran)) == (3, ["evaluator_could_not_run"])
    assert reasons(run_shop()) == ["right_by_luck"]


def test_an_answer_that_cannot_be_probed_is_no_pass(push_shop):
    random = {**LARGE, "sql": f"{LARGE['sql']} AND random() IS NOT NULL"}
    push_shop(cases=[LARGE], agent=recorded(random), **probing("fail"))
    [result] = run_shop().json["results"]
    assert (result["outcome"], result["marks"]) == ("error", ["not_probed"])
    assert "random" in result["probe"]["summary"]
