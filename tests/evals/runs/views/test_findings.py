from tests.evals.insights.scenes import MIXED, NO_BOUNDARY, by_key
from tests.support.scripts import run_shop
from tests.support.shop import REVENUE, recorded
from tests.support.visitor import Visitor, refusal


def test_a_counterexample_and_an_explanation_are_shown_and_the_first_is_dismissed(cast, push_shop):
    push_shop(**MIXED)
    run = run_shop("--probe").json
    lucky, wrong = (
        Visitor(cast.ed, "result", "shop", by_key(run)[key]["id"]) for key in ("large", "revenue")
    )
    overview = Visitor(cast.vera, "run", "shop", run["id"]).get().text
    assert "only by luck" in overview
    assert "Shared causes" in overview
    assert "with it, the results match" in wrong.get().text
    assert "the reference gives 1 and the answer gives 0" in lucky.get().text
    assert "rows that break" in refusal(lucky.post(action="dismiss", constraint="total < 50"))
    lucky.post(action="dismiss", constraint=NO_BOUNDARY)
    assert "Right by luck" not in lucky.get().text


def test_only_a_search_is_called_no_proof(push_shop, cast):
    respelled = {**REVENUE, "sql": REVENUE["sql"].replace("FROM orders", "FROM orders AS o")}
    reworded = {**REVENUE, "sql": f"{REVENUE['sql']} AND id = id"}
    for answer, was_searched in ((respelled, False), (reworded, True)):
        push_shop(cases=[REVENUE], agent=recorded(answer), evaluator={"probe": "review"})
        page = Visitor(cast.vera, "result", "shop", run_shop().json["results"][0]["id"]).get().text
        assert ("Probe:" in page, "no proof" in page) == (True, was_searched)
