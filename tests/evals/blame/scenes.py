"""A shop whose HTTP agent answers by the skills that it is sent."""

from tests.support.commands import assay
from tests.support.scripts import http_agent
from tests.support.shop import ORDERS, REVENUE, WRONG_REVENUE
from workspaces.accounts.access import LOCAL
from workspaces.drafts.services import edit_draft, read_draft

SKILLS = [f"s{n:02}" for n in range(16)]
WRONG_ORDERS = "SELECT COUNT(*) FROM customers"


def answering(revenue_breaks, orders_breaks=lambda skills: False, **more):
    def reply(body):
        skills = set(body["context"]["skills"])
        if body["question"] == ORDERS["question"]:
            return {"sql": WRONG_ORDERS if orders_breaks(skills) else ORDERS["sql"], **more}
        return {"sql": (WRONG_REVENUE if revenue_breaks(skills) else REVENUE)["sql"], **more}

    return reply


def saved_shop(push_shop, agent, *, checked=True, skills=SKILLS, **keys):
    """Version 1 has no skills, and the draft has them."""
    shop = push_shop(**{"agent": http_agent(agent), "cases": [REVENUE], "ci": checked, **keys})
    assert assay("save", "shop", *[] if checked else ["--unverified"]).status == 0
    edit(shop, {f"skill:{name}": "Something." for name in skills})
    agent.requests.clear()
    return shop


def edit(shop, items):
    edit_draft(shop, items, seen=read_draft(shop).digests, by=LOCAL)


def blame(*flags, status=0):
    ran = assay("blame", "shop", "--since", 1, "--json", *flags)
    assert ran.status == status, ran
    return ran.json


def found(*flags):
    return [(each["kind"], each["causes"]) for each in blame(*flags)["regressions"]]
