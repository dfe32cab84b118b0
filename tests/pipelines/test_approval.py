import pytest

from tests.evals.gate.steps import refusal
from tests.evals.runs.views.pages import Visitor
from tests.support.api import Api, do_queued_work
from tests.support.commands import assay
from tests.support.shop import ORDERS, REGIONS, write_workspace_file
from workspaces.accounts.access import LOCAL
from workspaces.accounts.service_accounts import add_service

RULE = REGIONS["row_security"][0]
ON_ORDERS = {**REGIONS, "row_security": [RULE | {"table": "orders"}]}
LOOSER = {"row_security": [{"table": "orders", "filter": RULE["filter"] + " OR total > 999"}]}


@pytest.fixture
def live_shop(push_shop):
    shop = push_shop(**ON_ORDERS, masked_columns=["customers.name"], store_values=False)
    assert assay("save", "shop").status == assay("promote", "shop", 1).status == 0
    return shop


@pytest.fixture
def branch(tmp_path):
    def branch(*flags, **keys):
        file = write_workspace_file(tmp_path, "branch.yaml", **ON_ORDERS | keys)
        return assay("run", file, "--json", *flags)

    return branch


def check(commit):
    return assay("check", "shop", "--commit", commit).status


@pytest.mark.parametrize(
    ("keys", "change"),
    [
        ({"row_security": []}, "removed the row-security rule"),
        (LOOSER, "changed the row-security rule"),
        (
            {"row_security": [*ON_ORDERS["row_security"], RULE | {"table": "customers"}]},
            "to open customers",
        ),
        ({"public_tables": ["customers"]}, "opened customers to every end user"),
        ({"masked_columns": []}, "stopped masking the column customers.name"),
        ({"store_values": True}, "store_values"),
    ],
)
def test_a_branch_that_shows_more_fails_until_an_admin_approves(keys, change, live_shop, branch):
    ran = branch("--commit", "one", **keys)
    [listed] = ran.json["access_changes"]
    assert (ran.status, ran.json["counts"]["passed"], check("one")) == (1, 2, 1)
    assert change in listed
    assert listed in assay("approve", "shop", ran.json["id"]).out
    assert listed in str(live_shop.audit_log.values().first())
    assert check("one") == 0


def test_a_branch_that_only_narrows_needs_no_approval(live_shop, branch):
    rules = [*ON_ORDERS["row_security"], {"table": "orders", "filter": "total > 0"}]
    ran = branch("--commit", "one", row_security=rules)
    assert ran.status == 0
    assert refusal("approve", "shop", ran.json["id"]) == (2, "invalid_input")


def test_no_choice_of_baseline_avoids_the_approval(live_shop, branch):
    first = branch(**LOOSER)
    assert first.status == branch("--baseline", first.json["id"], **LOOSER).status == 1


def test_with_nothing_live_a_commit_is_held_against_the_draft(push_shop, branch):
    push_shop(**ON_ORDERS)
    assert (branch(**LOOSER).status, branch("--commit", "one", **LOOSER).status) == (0, 1)


def test_an_approval_covers_the_same_changes_until_a_version_goes_live(live_shop, branch):
    assay("approve", "shop", branch("--commit", "one", **LOOSER).json["id"])
    assert branch("--commit", "two", **LOOSER).status == 0
    assert branch("--commit", "three", **LOOSER, masked_columns=[]).status == 1
    assert branch("--commit", "four", row_security=[]).status == 1
    assert assay("save", "shop").status == assay("promote", "shop", 2).status == 0
    assert branch("--commit", "five", **LOOSER).status == 1


def test_only_an_admin_in_person_approves_through_the_api(live_shop, cast):
    ed, olga = Api(cast.ed), Api(cast.olga)
    file = {"workspace": "shop", "cases": [ORDERS]}
    for loosened in ({"public_tables": ["customers"]}, {"masked_columns": []}):
        assert ed.refusal("POST", "/file-runs/", {"file": file | loosened}) == (403, "forbidden")
    path = f"runs/{ed('POST', '/file-runs/', {'file': file, 'commit': 'one'})['id']}/approval/"
    do_queued_work()
    pipeline = add_service(live_shop.organization, "ci", by=LOCAL)
    olga("PUT", "members/service:ci/", {"role": "admin"})
    assert ed.refusal("POST", path) == Api(pipeline).refusal("POST", path) == (403, "forbidden")
    assert not ed("GET", "commits/one/")["passed"]
    assert olga("POST", path)["approved_by"] == "olga"
    assert ed("GET", "commits/one/")["passed"]


def test_an_admin_approves_on_the_runs_page(live_shop, branch, cast):
    run = branch("--commit", "one", **LOOSER).json["id"]
    ed, olga = Visitor(cast.ed, live_shop), Visitor(cast.olga, live_shop)
    assert "OR total > 999" in ed.read("run", run)
    assert "Approve these changes" not in ed.read("run", run)
    ed.post(ed.url("run", run), "approve")
    assert check("one") == 1
    assert "Approve these changes" in olga.read("run", run)
    olga.post(olga.url("run", run), "approve")
    assert "approved by olga" in ed.read("run", run)
    assert check("one") == 0
