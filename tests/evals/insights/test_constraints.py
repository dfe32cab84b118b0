from urllib.parse import urlencode

from evals.models import Result
from tests.evals.insights.scenes import LARGE, LUCKY, NO_BOUNDARY, probing
from tests.support.api import Api
from tests.support.commands import assay
from tests.support.scripts import reasons, run_shop
from tests.support.shop import make_shop, recorded


def dismissal():
    return f"results/{run_shop('--probe').json['results'][0]['id']}/dismissal/"


def test_a_constraint_lifts_a_mark_until_it_is_withdrawn(cast, push_shop):
    push_shop(**LUCKY, **probing("mark"))
    ed = Api(cast.ed)
    result = ed("POST", dismissal(), {"constraint": NO_BOUNDARY})
    assert (result["marks"], result["probe"]["outcome"]) == ([], "none_found")
    assert run_shop("--probe").json["insights"]["finds"] == 0
    [stated] = ed("GET", "constraints/")["constraints"]
    ed("DELETE", f"constraints/?{urlencode({'constraint': stated})}")
    assert run_shop("--probe").json["insights"]["finds"] == 1


def test_a_constraint_clears_a_held_result_and_its_run(cast, push_shop):
    push_shop(**LUCKY)
    ed, run = Api(cast.ed), run_shop().json
    address = f"results/{run['results'][0]['id']}/dismissal/"
    result = ed("POST", address, {"constraint": NO_BOUNDARY})
    assert (result["outcome"], result["reason"], result["counterexample"]) == (
        "passed",
        "match",
        None,
    )
    run = ed("GET", f"runs/{run['id']}/")
    assert (run["outcome"], run["counts"]["passed"], run["counts"]["needs_review"]) == (
        "passed",
        1,
        0,
    )
    assert run_shop().status == 0


def test_a_result_stays_held_while_other_rows_still_part_the_queries(cast, push_shop):
    answer = {**LARGE, "sql": "SELECT COUNT(*) FROM orders WHERE total > 100 AND total <> 7000"}
    push_shop(cases=[LARGE], agent=recorded(answer))
    [held] = run_shop().json["results"]
    [row] = held["counterexample"]["tables"]["orders"]
    constraint = {"constraint": f"orders: total <> {row['total']}"}
    result = Api(cast.ed)("POST", f"results/{held['id']}/dismissal/", constraint)
    assert result["outcome"] == "needs_review"
    assert result["counterexample"]["tables"]["orders"][0]["total"] != row["total"]


def test_a_constraint_reaches_a_gate_only_in_a_new_version(cast, push_shop):
    push_shop(**LUCKY)
    assert assay("save", "shop").status == 3
    address = f"results/{Result.objects.get().pk}/dismissal/"
    assert Api(cast.ed)("POST", address, {"constraint": NO_BOUNDARY})["outcome"] == "needs_review"
    assert assay("promote", "shop", 1).status != 0
    saved = assay("save", "shop")
    assert saved.status == 0
    assert "no counterexample that breaks it holds a case" in " ".join(saved.out.split())


def test_only_an_editors_true_and_relevant_constraint_is_taken(cast, push_shop):
    push_shop(**LUCKY)
    ed, address = Api(cast.ed), dismissal()
    for text in ("", "total >", "orders.gone is unique", "total < 50", "customers.name is unique"):
        assert ed.refusal("POST", address, {"constraint": text})[0] == 400, text
    assert Api(cast.vera).refusal("POST", address, {"constraint": NO_BOUNDARY})[0] == 403
    assert ed("GET", "constraints/")["constraints"] == []


def test_a_failure_stands_and_only_a_new_version_gains_from_the_constraint(cast, push_shop):
    push_shop(**LUCKY, **probing("fail"))
    assert assay("save", "shop").status == 1
    assert Api(cast.ed)("POST", dismissal(), {"constraint": NO_BOUNDARY})["outcome"] == "failed"
    assert reasons(run_shop("--against", 1)) == ["right_by_luck"]
    assert assay("save", "shop").status == 0


def test_a_constraint_that_the_data_comes_to_break_hides_nothing(push_shop, tmp_path):
    push_shop(**LUCKY, **probing("fail", constraints=["orders: total < 100 OR total = 400"]))
    assert reasons(run_shop()) == ["match"]
    make_shop(tmp_path / "shop.sqlite", "UPDATE orders SET total = 500 WHERE id = 1")
    [result] = run_shop().json["results"]
    assert (result["reason"], len(result["probe"]["ignored"])) == ("right_by_luck", 1)
