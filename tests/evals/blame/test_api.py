from tests.evals.blame.scenes import edit, saved_shop
from tests.support.api import Api, do_queued_work
from workspaces.drafts.services import read_draft


def test_estimate_start_read_and_revert(cast, push_shop, agent):
    shop, ed = saved_shop(push_shop, agent), Api(cast.ed)
    assert ed("POST", "blames/estimate/", {"since": 1})["calls_per_regression"] == 11
    address = f"blames/{ed('POST', 'blames/', {'since': 1})['id']}/"
    assert ed("GET", address)["result"] is None
    do_queued_work()
    [finding] = Api(cast.vera)("GET", address)["result"]["regressions"]
    causes = {"causes": finding["causes"]}
    assert ed.refusal("POST", f"{address}revert/", {"causes": ["skill:s01"]})[0] == 400
    edit(shop, {"skill:s05": "Someone's repair."})
    assert ed.refusal("POST", f"{address}revert/", causes)[1] == "edit_conflict"
    edit(shop, {"skill:s05": "Something."})
    assert ed("POST", f"{address}revert/", causes)["changes"][0]["change"] == "removed"
    assert len(read_draft(shop).skills) == 15
