import pytest

from assay.core.errors import InvalidInput
from evals.runs.regrade import regrade_run
from tests.evals.gate.steps import WRONG_AGENT, execute
from tests.evals.runs.views.pages import Visitor, ran
from tests.support.api import Api, do_queued_work
from tests.support.commands import assay
from tests.support.shop import ORDERS, REVENUE, WRONG_REVENUE, write_workspace_file
from workspaces.accounts.access import LOCAL


def outcomes(run):
    return dict(run.results.values_list("case_key", "outcome"))


def test_a_regrade_uses_the_corrected_reference_and_says_so(push_shop, cast):
    shop = push_shop(agent=WRONG_AGENT, cases=[ORDERS, WRONG_REVENUE])
    first, ed = ran(), Api(cast.ed)
    push_shop(agent=WRONG_AGENT)
    again = ed("POST", f"runs/{first.pk}/regrade/")["id"]
    do_queued_work()
    document = ed("GET", f"runs/{again}/")
    note = f"Graded against the current case, edited since run {first.pk}"
    assert document["warnings"][0].startswith(f"{note}: revenue.")
    ids = first.results.last().pk, document["results"][1]["id"]
    old, new = (ed("GET", f"results/{pk}/") for pk in ids)
    assert (old["outcome"], old["reference_sql"]) == ("passed", WRONG_REVENUE["sql"])
    assert (new["outcome"], new["reference_sql"]) == ("failed", REVENUE["sql"])
    vera = Visitor(cast.vera, shop)
    assert note in vera.read("run", again)
    assert note in vera.read("result", new["id"])
    assert note not in vera.read("result", document["results"][0]["id"])
    tried = ed("POST", f"results/{old['id']}/trial/", {"evaluator": {"kind": "execution"}})
    assert (tried["outcome"], tried["case_edited"]) == ("failed", True)


def test_an_answer_is_not_graded_for_a_question_that_it_was_not_asked(shop, push_shop):
    first, reworded = ran(), REVENUE | {"question": "What did we earn?"}
    push_shop(cases=[ORDERS, reworded])
    assert outcomes(execute(regrade_run(first, by=LOCAL))) == {
        "orders": "passed",
        "revenue": "error",
    }
    push_shop(cases=[reworded])
    with pytest.raises(InvalidInput, match="no longer asks"):
        regrade_run(first, by=LOCAL)


def test_a_removed_case_is_left_out(shop, push_shop, cast):
    first = ran()
    push_shop(cases=[ORDERS])
    again = execute(regrade_run(first, by=LOCAL))
    assert (outcomes(again), again.is_whole_suite) == ({"orders": "passed"}, False)
    assert "no longer in the draft: revenue" in Visitor(cast.vera, shop).read("run", again.pk)


def test_a_files_case_gives_way_only_to_a_later_edit(push_shop, tmp_path):
    shop = push_shop(cases=[WRONG_REVENUE])
    assay("run", write_workspace_file(tmp_path, "branch.yaml", agent=WRONG_AGENT))
    first = shop.runs.get()
    assert outcomes(execute(regrade_run(first, by=LOCAL))) == outcomes(first)
    push_shop(cases=[REVENUE | {"sql": "SELECT 510.5"}])
    assert set(outcomes(execute(regrade_run(first, by=LOCAL))).values()) == {"passed"}
