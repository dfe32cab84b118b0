import pytest

from tests.support.api import Api
from tests.support.model_server import ModelServer


@pytest.fixture
def olga(cast):
    return Api(cast.olga)


def test_secrets_go_in_and_never_come_out(olga):
    with ModelServer(["Hello."]) as model:
        olga("PUT", "settings/providers/default/", {"base_url": model.url, "api_key": "SECRET"})
        assert olga("POST", "settings/model-trial/", {"model": "any"})["text"] == "Hello."
    assert model.headers[0]["Authorization"] == "Bearer SECRET"
    olga("PUT", "settings/webhook/", {"url": f"{model.origin}/SECRET", "secret": "SECRET"})
    agent = {"kind": "http", "url": model.origin}
    olga("PUT", "settings/agent/", {"agent": agent, "headers": {"X-Key": "SECRET"}})
    for path in ("settings/", "context/", "audit-log/", "environments/"):
        assert b"SECRET" not in olga.send("GET", path).content
    moved = {"base_url": f"{model.origin}/elsewhere"}
    assert olga.refusal("PUT", "settings/providers/default/", moved) == (400, "invalid_input")


def test_end_users_and_environments_are_added_replaced_and_removed(olga):
    olga("PUT", "tenants/globex/", {"attributes": {"id": 7}})
    for region in ("south", "north"):
        olga("PUT", "end-users/nora/", {"tenant": "globex", "attributes": {"region": region}})
    [nora] = olga("GET", "end-users/")["results"]
    assert nora == {"name": "nora", "tenant": "globex", "attributes": {"region": "north"}}
    olga("PUT", "environments/staging/", {"test_as": ["nora"]})
    assert [(e["name"], e["test_as"]) for e in olga("GET", "environments/")] == [
        ("staging", ["nora"])
    ]
    assert olga.refusal("DELETE", "end-users/nora/")[0] == 409
    for path in ("environments/staging/", "end-users/nora/", "tenants/globex/"):
        olga("DELETE", path)
    assert olga("GET", "tenants/")["results"] == []


def test_an_organizations_admin_sets_a_policy_that_its_workspaces_must_keep(cast):
    sam = Api(cast.sam)
    sam("POST", "/workspaces/", {"name": "theirs", "organization": "elsewhere"})
    assert sam("PATCH", "/organizations/elsewhere/", {"require_ci": True})["require_ci"]
    refusal = sam.refusal("PATCH", "/workspaces/theirs/settings/", {"ci": False})
    assert refusal == (409, "required_by_organization")

    sam("PUT", "/organizations/elsewhere/staff/vera/", {})
    sam("PUT", "/workspaces/theirs/members/vera/", {"role": "editor"})
    assert Api(cast.vera)("GET", "/workspaces/theirs/")["role"] == "editor"
    takeover = {"password": "a long new password"}
    assert sam.refusal("PUT", "/organizations/elsewhere/staff/vera/password/", takeover)[0] < 500
    sam("DELETE", "/workspaces/theirs/?name=theirs")
    log = sam("GET", "/organizations/elsewhere/audit-log/?actor=sam")["results"]
    assert log[0]["action"] == "workspace.deleted"


def test_a_warehouse_given_without_a_timeout_keeps_the_stored_one(olga):
    url = olga("GET", "settings/")["warehouse"]
    olga("PUT", "settings/warehouse/", {"url": url, "query_timeout": 7})
    assert olga("PUT", "settings/warehouse/", {"url": url})["query_timeout"] == 7
