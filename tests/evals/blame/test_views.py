from tests.support.api import do_queued_work
from tests.support.commands import assay
from tests.support.scripts import run_shop
from tests.support.shop import ORDERS, WRONG_REVENUE, recorded
from tests.support.visitor import Visitor


def test_from_a_regression_to_its_cost_its_cause_and_a_revert(
    cast, push_shop, no_job_heartbeat, django_capture_on_commit_callbacks
):
    assert assay("save", "shop").status == 0
    shop = push_shop(agent=recorded(ORDERS, WRONG_REVENUE), prompt="Be brief.")
    result = Visitor(cast.ed, "result", "shop", run_shop().json["results"][1]["id"])
    assert "Why did this break?" in result.get().text
    start = Visitor(cast.ed, "new_blame", "shop")
    assert start.get(case="revenue").context["estimate"].regressions == 1
    with django_capture_on_commit_callbacks(execute=True):
        start.post()
    do_queued_work()
    job = shop.jobs.get(kind="blame")
    blame, [cause] = Visitor(cast.ed, "blame", "shop", job.pk), job.result["edits"]
    assert "Revert this edit" in blame.get().text
    viewer = Visitor(cast.vera, "blame", "shop", job.pk)
    assert viewer.post(action="revert", cause=cause).status_code == 403
    blame.post(action="revert", cause=cause)
    assert "Revert this edit" not in blame.get().text
    assert run_shop().status == 0
