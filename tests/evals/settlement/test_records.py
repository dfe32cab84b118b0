"""Who may settle, what is logged, and what a settlement leaves alone."""

import pytest
import yaml

from tests.evals.settlement.scenes import DOUBTS, DUPLICATES, HEDGED, only_result, settle
from tests.support.api import Api
from tests.support.commands import assay
from tests.support.shop import REVENUE, recorded, write_workspace_file
from workspaces.drafts.services import read_draft

ACCEPT = {"decision": "accept"}


@pytest.fixture
def shop(push_shop):
    return push_shop(**DUPLICATES.keys)


def log_of(shop):
    return list(shop.audit_log.filter(action="result.settled").values_list("actor", "details"))


def test_an_editor_settles_once_and_is_named(shop, cast):
    path = f"results/{only_result()['id']}/settlement/"
    choices = Api(cast.vera)("GET", path)
    assert choices["reject"]["lines"] == "forbid: [duplicates]"
    assert Api(cast.vera).refusal("POST", path, ACCEPT)[0] == 403
    assert Api(cast.sam).refusal("POST", path, ACCEPT)[0] == 404

    settled = Api(cast.ed)("POST", path, {**ACCEPT, "seen": choices["seen"]})
    assert settled["lines"] == choices["accept"]["lines"] == "allow: [duplicates]"
    assert settled["result"]["detail"].endswith("Accepted by ed.")
    assert Api(cast.olga)("POST", path, ACCEPT)["lines"] == ""
    assert Api(cast.olga).refusal("POST", path, {"decision": "reject"})[1] == "cannot_settle"
    assert log_of(shop) == [("ed", ["allow: [duplicates]"])]


def test_a_rejection_is_not_undone_from_a_stale_page_but_can_be_on_purpose(shop, cast):
    ed, path = Api(cast.ed), f"results/{only_result()['id']}/settlement/"
    seen = ed("GET", path)["seen"]
    Api(cast.olga)("POST", path, {"decision": "reject"})
    assert ed.refusal("POST", path, {**ACCEPT, "seen": seen})[1] == "stale_settlement"
    assert ed("POST", path, ACCEPT)["lines"] == "allow: [duplicates]\nforbid: []"


def test_an_older_run_follows_a_decision_and_never_reverses_it(shop):
    older, newer = only_result(), only_result()
    settle(newer, "reject")
    assert settle(older, "accept").json["error"]["code"] == "stale_settlement"
    again = settle(older, "reject").json
    assert (again["lines"], again["result"]["outcome"]) == ("", "failed")


def test_a_case_with_a_new_reference_is_left_alone(shop, push_shop):
    result = only_result()
    push_shop(cases=[{**DUPLICATES.case, "sql": "SELECT 1"}], agent=DUPLICATES.agent())
    assert settle(result, "accept").json["error"]["code"] == "stale_settlement"
    assert not read_draft(shop).cases["doubt"].allow


def test_the_gate_opens_only_for_a_version_that_holds_the_line(shop, cast):
    assert assay("save", "shop").status == 3
    held = shop.results.get()
    settled = settle({"id": held.pk}, "accept").json
    assert (settled["outcome"], settled["run"]["outcome"]) == ("passed", "needs_review")
    assert "assay save shop" in settled["notes"][-1]
    assert Api(cast.vera)("GET", f"runs/{held.run_id}/open-results/")["groups"] == []
    assert assay("recheck", "shop", 1).status != 0
    assert assay("promote", "shop", 1).status != 0
    assert assay("save", "shop").status == assay("promote", "shop", 2).status == 0


def test_a_commit_without_the_line_does_not_come_to_pass(shop):
    settled = settle(only_result("--commit", "abc1234"), "accept").json
    assert "Commit the line" in settled["notes"][-1]
    assert assay("check", "shop", "abc1234").status != 0


def test_the_printed_line_settles_a_file_that_is_ahead_of_the_draft(shop, tmp_path):
    doubt = DOUBTS["luck"]
    file = write_workspace_file(tmp_path, "branch.yaml", **doubt.keys)
    [result] = assay("run", file, "--json").json["results"]
    printed = assay("settle", "shop", result["id"], "--accept").out
    assert "was not changed" in printed
    assert not read_draft(shop).cases["doubt"].alternatives
    case = doubt.case | yaml.safe_load(printed.split("\n\n")[1])
    write_workspace_file(tmp_path, "branch.yaml", **doubt.keys | {"cases": [case]})
    assert assay("run", file).status == 0


def test_an_answer_that_is_not_stored_whole_is_decided_by_the_next_run(push_shop):
    answer = {**DUPLICATES.case, "sql": DUPLICATES.answer, "text": "Here they are."}
    push_shop(cases=[DUPLICATES.case], agent=recorded(answer), store_values=False)
    ran = settle(only_result(), "accept")
    assert (ran.json["outcome"], ran.json["result"]["outcome"]) == (None, "needs_review")
    assert "north" not in ran.out
    assert only_result()["outcome"] == "passed"


@pytest.mark.parametrize("privacy", [{"store_values": False}, {"masked_columns": ["orders.total"]}])
def test_no_fingerprint_is_made_of_values_that_are_withheld(push_shop, privacy):
    shop = push_shop(cases=[REVENUE], agent=recorded(HEDGED), **privacy)
    assert settle(only_result(), "accept").json["error"]["code"] == "cannot_settle"
    assert not read_draft(shop).cases["revenue"].accepted_replies


def test_the_command_needs_one_decision_and_a_result(shop):
    assert assay("settle", "shop", 1).status == 2
    assert assay("settle", "shop", 1, "--accept", "--reject").status == 2
    assert assay("settle", "shop", 999, "--accept").status == 2


def test_a_file_that_lacks_a_decision_is_told_where_it_is(shop, tmp_path):
    file = write_workspace_file(tmp_path, "branch.yaml", **DUPLICATES.keys)
    run = assay("run", file, "--json").json
    assert run["warnings"] == []
    settle(run["results"][0], "accept")
    ran = assay("run", file, "--json")
    [warning] = ran.json["warnings"]
    assert (ran.status, "the draft's case has in `allow`" in warning) == (3, True)


def test_another_run_of_the_gate_does_not_ask_again(shop, cast):
    assay("save", "shop")
    route = f"runs/{shop.runs.get().pk}/open-results/"
    assert len(Api(cast.vera)("GET", route)["groups"]) == 1
    settle(only_result(), "reject")
    assert Api(cast.vera)("GET", route)["groups"] == []
    assert assay("promote", "shop", 1).status == 1
