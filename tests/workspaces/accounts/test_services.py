from tests.support.api import Api
from tests.support.commands import assay
from tests.support.visitor import Visitor

SERVICES = "/organizations/default/service-accounts/"


def test_a_service_account_holds_tokens_and_is_no_person(cast, client):
    assay("organization", "default", "--admin", "olga", "--allow-emergency")
    olga, sam = Api(cast.olga), Api(cast.sam)
    name = olga("POST", SERVICES, {"name": "ci"})["username"]
    olga("PUT", f"members/{name}/", {"role": "admin"})
    for stranger in (sam, Api(cast.ed)):
        assert stranger.refusal("POST", "/tokens/", {"service_account": name})[0] == 404
    assert sam.refusal("PUT", f"/organizations/elsewhere/staff/{name}/")[0] == 400
    assert (
        olga.refusal(
            "PUT", f"/organizations/default/staff/{name}/password/", {"password": "a long password"}
        )[0]
        == 409
    )
    assert name in Visitor(cast.olga, "organization", "default").get().text

    token = {
        "Authorization": f"Bearer {olga('POST', '/tokens/', {'service_account': name})['token']}"
    }
    ci = Api()
    assert ci("POST", "runs/", **token)["started_by"] == name
    assert ci.refusal("POST", "/tokens/", **token) == (403, "forbidden")
    assert ci.refusal("POST", "emergencies/1/", {"approve": True}, **token) == (403, "forbidden")
    olga("DELETE", f"{SERVICES}ci/")
    assert ci.refusal("GET", "", **token)[0] == 401
