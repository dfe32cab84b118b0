import pytest

from tests.evals.audit.scenes import LARGE, case
from tests.support.api import do_queued_work
from tests.support.scripts import run_shop
from tests.support.visitor import Visitor

pytestmark = pytest.mark.usefixtures("no_job_heartbeat")
CLOCK = case("clock", "SELECT date('now')")
MISSED = "It would pass an answer that uses"


def test_findings_show_on_the_audit_the_case_and_its_result(
    cast, push_shop, django_capture_on_commit_callbacks
):
    push_shop(cases=[LARGE, CLOCK])
    with django_capture_on_commit_callbacks(execute=True):
        Visitor(cast.ed, "audit_evaluator", "shop").post()
    audit = Visitor(cast.vera, "audit", "shop")
    assert audit.post(action="start").status_code == 403
    do_queued_work()
    for words in ("Nothing to act on", "Reads the clock 1", "Lucky answers passed"):
        assert words in audit.get().text
    assert MISSED not in audit.get().text
    assert MISSED in audit.get(kind="unnoticed_mistake").text
    assert MISSED not in audit.get(kind="clock").text
    own = Visitor(cast.vera, "case", "shop", "large")
    result = Visitor(cast.vera, "result", "shop", run_shop().json["results"][0]["id"])
    assert MISSED in own.get().text
    assert MISSED in result.get().text

    push_shop(cases=[{**LARGE, "sql": LARGE["sql"].replace("100", "400")}, CLOCK])
    assert MISSED not in own.get().text
    assert "Edited since" in audit.get(kind="unnoticed_mistake").text
