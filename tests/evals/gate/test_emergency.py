from datetime import timedelta

import pytest
from django.utils import timezone

from evals.gate.webhook import send_due
from evals.models import Deployment
from tests.evals.gate.steps import WRONG_AGENT, live, refusal, saved
from tests.screens.visitor import Visitor
from tests.support.agent_server import AgentServer, Fault
from tests.support.api import Api
from tests.support.commands import assay
from tests.support.scripts import http_agent, run_shop
from tests.support.shop import ORDERS, REGIONS, recorded

REFUSED = ORDERS | {"sql": "SELECT rowid FROM orders"}
ASKED = {"version": 1, "reason": "The live version is down."}


@pytest.fixture
def admins(cast):
    assay("organization", "default", "--allow-emergency", "--admin", "ed")
    return Api(cast.olga), Api(cast.ed)


def test_it_is_off_by_default(push_shop):
    saved(push_shop(agent=WRONG_AGENT))
    assert refusal("emergency", "shop", 1, "--reason", "Down.") == (1, "no_emergencies")


def test_it_takes_a_reason_and_a_second_admin_and_leaves_a_mark(
    push_shop, admins, cast, settings, mailoutbox
):
    olga, ed = admins
    settings.ASSAY_SENDS_EMAIL, cast.ed.email = True, "ed@example.com"
    cast.ed.save()
    saved(push_shop(agent=WRONG_AGENT))
    assert olga.refusal("POST", "emergencies/", ASKED | {"reason": " "}) == (400, "invalid_input")
    path = f"emergencies/{olga('POST', 'emergencies/', ASKED)['id']}/"
    assert olga.refusal("POST", path, {"approve": True}) == (403, "forbidden")
    assert refusal("emergency", "shop", "--approve", path.split("/")[1]) == (1, "forbidden")
    assert live() == {"production": None}
    assert ed("POST", path, {"approve": True})["seconded_by"] == "ed"
    assert ed.refusal("POST", path, {"approve": True}) == (404, "not_found")
    assert live() == {"production": 1}
    assay("promote", "shop", saved(push_shop()).number)
    first, second = assay("status", "shop", "--json").json["versions"]
    assert (first["checks"], first["emergency"], second["emergency"]) == ("failed", True, False)
    assert refusal("promote", "shop", 1) == (1, "not_passed")
    send_due()
    assert [ASKED["reason"] in mail.body for mail in mailoutbox] == [True, True]


def test_it_is_asked_and_approved_on_the_screens(push_shop, admins, cast):
    saved(push_shop(agent=WRONG_AGENT))
    assert "Deploy in an emergency" in Visitor(cast.olga, "version", "shop", 1).get().text
    olga = Visitor(cast.olga, "emergency", "shop", "production")
    assert "Ask a second admin" in olga.get(number=1).text
    olga.client.post(f"{olga.address}?number=1", {"reason": "Down."})
    ed = Visitor(cast.ed, "environments", "shop")
    assert "Approve and go live" in ed.get().text
    ed.post(action="second", deployment=Deployment.objects.get().pk)
    assert live() == {"production": 1}


@pytest.mark.parametrize("since", ["a day", "the policy", "a later deployment"])
def test_a_request_can_be_overtaken(since, push_shop, admins):
    olga, ed = admins
    saved(push_shop(agent=WRONG_AGENT))
    request = olga("POST", "emergencies/", ASKED)["id"]
    if since == "a day":
        Deployment.objects.update(requested_at=timezone.now() - timedelta(hours=25))
    elif since == "the policy":
        assay("organization", "default", "--no-allow-emergency")
    else:
        assay("promote", "shop", saved(push_shop()).number)
    assert ed("POST", f"emergencies/{request}/", {"approve": True})["status"] != "deployed"
    assert live() != {"production": 1}


@pytest.mark.parametrize("fault", ["leak", "broken rule", "unchecked", "refused"])
def test_no_emergency_passes_row_security(fault, push_shop, admins):
    with AgentServer([Fault(400)]) as agent:
        keys = {
            "leak": {"row_security_by": "agent"},
            "broken rule": {"row_security": [{"table": "orders", "filter": "nothing = 1"}]},
            "unchecked": {"row_security_by": "agent", "agent": http_agent(agent)},
            "refused": {"row_security_by": "agent", "agent": recorded(REFUSED)},
        }
        assert saved(push_shop(**REGIONS | keys[fault])).checks != "passed"
    assert admins[0].refusal("POST", "emergencies/", ASKED) == (409, "row_security")


def test_a_leak_that_a_run_by_hand_found_stops_an_emergency(push_shop, admins):
    north = ORDERS | {"sql": "SELECT id FROM orders WHERE region = 'north'"}
    keys = {"row_security_by": "agent", "test_as": "nora", "cases": [ORDERS]}
    assert saved(push_shop(**REGIONS, **keys, agent=recorded(north))).checks == "failed"
    assert admins[0]("POST", "emergencies/", ASKED)["status"] == "requested"
    assert run_shop("--against", 1, "--as", "sol").json["results"][0]["reason"] == "tenant_leak"
    assert admins[0].refusal("POST", "emergencies/", ASKED) == (409, "row_security")


def test_the_second_admin_is_told_of_a_change_to_row_security(push_shop, admins, cast):
    assay("promote", "shop", saved(push_shop(**REGIONS)).number)
    saved(push_shop(agent=WRONG_AGENT))
    assay("emergency", "shop", 2, "--reason", "Down.", "--approve-row-security")
    page = Visitor(cast.ed, "environments", "shop").get().text
    assert "It also removed the row-security rule" in page
