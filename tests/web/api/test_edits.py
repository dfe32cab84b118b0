from tests.support.api import Api, do_queued_work, go_live
from tests.support.shop import ORDERS, REGIONS, WRONG_REVENUE, recorded


def test_an_edit_of_the_context_never_overwrites_one_that_was_not_seen(olga, cast):
    olga("PATCH", "context/", {"prompt": "First.", "skills": {"revenue": "Paid only."}})
    seen = olga("GET", "context/")["digests"]
    Api(cast.ed)("PATCH", "context/", {"prompt": "Ed's.", "seen": seen})
    mine = {"prompt": "Olga's.", "skills": {"revenue": None}, "seen": seen}
    assert olga.refusal("PATCH", "context/", mine) == (409, "edit_conflict")
    items = olga("GET", "context/")["items"]
    assert (items["prompt"], items["skill:revenue"]) == ("Ed's.", "Paid only.")


def test_only_an_admin_changes_the_agents_address(olga, cast):
    edit = {"agent": {"kind": "http", "url": "http://127.0.0.1:1/"}}
    edit["seen"] = olga("GET", "context/")["digests"]
    assert Api(cast.ed).refusal("PATCH", "context/", edit) == (403, "forbidden")
    assert [change["name"] for change in olga("PATCH", "context/", edit)["changes"]] == ["agent"]


def test_a_misspelt_table_cannot_be_hidden(olga):
    assert olga.refusal("PATCH", "context/", {"hidden_tables": {"ordres": True}})[0] == 400
    olga("PATCH", "context/", {"hidden_tables": {"orders": True}})
    assert olga.refusal("POST", "query/", {"sql": "SELECT * FROM orders"})[0] == 409


def test_a_failed_version_has_no_way_into_production(olga, push_shop):
    push_shop(agent=recorded(ORDERS, WRONG_REVENUE))
    assert olga.refusal("POST", "versions/", {"unverified": True}) == (409, "checks_are_on")
    olga("POST", "versions/")
    assert olga.refusal("POST", "deployments/", {"version": 1})[0] == 409
    do_queued_work()
    assert olga("GET", "versions/1/")["checks"] == "failed"
    for body in ({"version": 1}, {"version": 1, "environment": "production"}):
        assert olga.refusal("POST", "deployments/", body)[0] == 409
    assert olga("GET", "status/")["live"] == {"production": None}


def test_a_change_of_row_security_needs_approval_by_name(olga, push_shop):
    push_shop(**REGIONS)
    go_live(olga)
    push_shop(users=REGIONS["users"])
    olga("POST", "versions/")
    do_queued_work()
    refusal = olga.send("POST", "deployments/", {"version": 2}).json()["error"]
    assert refusal["code"] == "needs_approval"
    assert olga.refusal("POST", "deployments/", {"version": 2, "approved": ["yes"]})[0] == 409
    approved = olga("POST", "deployments/", {"version": 2, "approved": refusal["changes"]})
    assert approved["status"] == "deployed"
    assert [change["name"] for change in olga("GET", "diff/?before=1&after=2")["changes"]] == [
        "rule:*"
    ]


def test_the_server_reads_no_file_and_no_variable_for_a_pushed_file(olga, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    file = {"workspace": "shop", "cases": str(tmp_path / "shop.yaml")}
    assert olga.refusal("POST", "/push/", {"file": file})[0] == 400
    file = {"workspace": "shop", "warehouse": f"sqlite:///{tmp_path}/other.sqlite"}
    assert olga.refusal("POST", "/push/", {"file": file})[0] in (400, 409)
    file = {"workspace": "shop", "agent": {"kind": "http", "url": "http://127.0.0.1:1/${SECRET}"}}
    olga("POST", "/push/", {"file": file})
    assert olga("POST", "pull/")["agent"]["url"].endswith("${SECRET}")


def test_a_result_is_labelled_compared_and_graded_again(olga, push_shop):
    good = olga("POST", "runs/")["id"]
    push_shop(agent=recorded(ORDERS, WRONG_REVENUE))
    bad = olga("POST", "runs/")["id"]
    do_queued_work()
    [failed] = olga("GET", f"results/?run={bad}&outcome=failed")["results"]
    compared = olga("GET", f"runs/{bad}/comparison/?baseline={good}")
    assert [pair["after"] for pair in compared["results"]["newly_failing"]] == [failed["id"]]
    [attempt] = olga("GET", f"results/{failed['id']}/")["answers"]
    assert attempt["evidence"]["actual"]["rows"] == [[510.5]]
    olga("PUT", f"results/{failed['id']}/label/", {"should_pass": True, "note": "Either will do."})
    assert olga("GET", "agreement/")["false_failures"] == 1
    again = olga("POST", f"runs/{bad}/regrade/")["id"]
    do_queued_work()
    assert olga("GET", f"runs/{again}/")["counts"] == olga("GET", f"runs/{bad}/")["counts"]
