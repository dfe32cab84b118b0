from importlib import import_module

from django.apps import apps

from evals.models import Run
from tests.evals.insights.scenes import LARGE, LUCKY, probing
from tests.support.api import Api, do_queued_task
from tests.support.commands import assay
from tests.support.scripts import reasons, run_shop
from tests.support.shop import recorded
from workspaces.drafts.services import read_draft
from workspaces.drafts.snapshots import read_snapshot, take_snapshot

RANDOM = {**LARGE, "sql": f"{LARGE['sql']} AND random() IS NOT NULL"}


def test_a_strong_counterexample_holds_the_result_by_default(push_shop):
    push_shop(**LUCKY)
    ran = run_shop()
    [result] = ran.json["results"]
    assert (ran.status, result["outcome"], result["reason"]) == (3, "needs_review", "right_by_luck")
    assert result["counterexample"]["strength"] == "strong"
    assert (ran.json["insights"]["held"], ran.json["insights"]["to_probe"]) == (1, 0)


def test_the_gate_stays_shut_from_the_moment_that_the_run_ends(cast, push_shop):
    push_shop(**LUCKY)
    ed = Api(cast.ed)
    address = f"runs/{ed('POST', 'versions/', {})['run']}/"
    do_queued_task()
    run = ed("GET", address)
    assert (run["status"], run["counts"]["needs_review"]) == ("finished", 1)
    assert assay("promote", "shop", 1).status != 0


def test_a_weak_counterexample_is_a_note_on_a_pass_unless_all_fail(push_shop):
    case = {"key": "top", "question": "Which order is the largest?"}
    case["sql"] = "SELECT id FROM orders WHERE total = (SELECT MAX(total) FROM orders)"
    agent = recorded({**case, "sql": "SELECT id FROM orders ORDER BY total DESC LIMIT 1"})
    push_shop(cases=[case], agent=agent)
    ran = run_shop()
    [result] = ran.json["results"]
    assert (ran.status, result["outcome"], result["marks"]) == (0, "passed", ["right_by_luck"])
    assert result["counterexample"]["strength"] == "weak"
    push_shop(cases=[case], agent=agent, **probing("fail"))
    assert reasons(run_shop()) == ["right_by_luck"]


def test_the_totals_say_what_could_not_be_probed(push_shop):
    push_shop(cases=[LARGE], agent=recorded(RANDOM))
    run = run_shop().json
    assert (run["counts"]["passed"], run["insights"]["not_probed"]) == (1, 1)
    assert run["warnings"] == ["1 matching answer could not be probed, and may be right by luck."]


def test_a_probe_that_runs_out_of_time_is_counted_as_not_probed(push_shop, monkeypatch):
    push_shop(**LUCKY)
    monkeypatch.setattr("assay.core.limits.DECIDING_PROBE_SECONDS", 0)
    assert run_shop().json["insights"]["not_probed"] == 1


def test_a_written_mark_is_kept_and_leaving_review_is_listed(push_shop):
    push_shop()
    assert assay("save", "shop").status == 0
    shop = push_shop(**probing("mark"))
    assert read_draft(shop).evaluator.probe == "mark"
    assert "stopped holding answers" in " ".join(assay("save", "shop").out.split())


def test_the_upgrade_leaves_versions_and_runs_their_setting_and_moves_the_draft(push_shop):
    """What is stored here has no `probe`, just as it had none under the earlier default."""
    shop = push_shop()
    assay("save", "shop")
    push_shop(**probing("fail"))
    assay("save", "shop")
    push_shop(**probing("review"))
    import_module("evals.migrations.0005_probe_default").write_old_default(apps, None)
    snapshots = [version.snapshot for version in shop.versions.order_by("number")]
    assert [read_snapshot(each).evaluator.probe for each in snapshots] == ["mark", "fail"]
    assert [run.evaluator["probe"] for run in Run.objects.order_by("pk")] == ["mark", "fail"]
    assert take_snapshot(shop, read_snapshot(snapshots[0])) == snapshots[0]
    assert read_draft(shop).evaluator.probe == "review"
