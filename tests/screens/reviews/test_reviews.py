import re

from tests.screens.visitor import Visitor, refusal
from tests.support.api import do_queued_work, go_live
from tests.support.building import run_suite
from tests.support.proposing import suggestion
from tests.support.reviewing import NORTH, OVERREACH, RULE, ask, draft_prompt, tried


def test_every_page_that_a_report_leads_to_opens(model, olga, cast):
    model.edit = suggestion(add_to_prompt=RULE, wrong_references={"revenue": "Is it?"})
    go_live(olga)
    ask(olga, NORTH["question"], "bad", "Too <b>high</b>.")
    run_suite(olga)
    ed = Visitor(cast.ed, "reviews", "shop")
    olga("POST", "reviews/")
    waiting, pages = {ed.post(action="review")["Location"]}, {}
    do_queued_work()
    while waiting:
        response = ed.client.get(address := waiting.pop())
        assert response.status_code == 200, address
        pages[address] = response.text
        links = re.findall(
            r'href="(/admin/w/shop/(?:reviews|proposals|problems)/[\w/]*)', response.text
        )
        waiting |= set(links) - pages.keys()
    assert sum("/problems/" in address for address in pages) == 2
    assert sum(address.endswith("/edit/") for address in pages) == 3
    assert not any("<b>high" in page for page in pages.values())


def test_a_proposal_is_edited_tried_again_and_accepted_in_part(model, olga, cast):
    number = tried(olga, add_to_prompt=OVERREACH, skills={"tone": "Be brief."})["id"]
    page = Visitor(cast.ed, "proposal", "shop", number)
    assert "It breaks 1 case" in page.get().text
    Visitor(cast.ed, "edit_proposal", "shop", number).load()(text_0=RULE)
    assert "has changed" in refusal(page.post(action="accept", revision=1, item="prompt"))
    assert page.post(action="accept", revision=2, item="prompt").status_code == 302
    assert (draft_prompt(olga), "Left out" in page.get().text) == (RULE, True)


def test_an_admin_changes_the_settings(cast, olga):
    send = Visitor(cast.olga, "review_settings", "shop").load()
    assert "not an email address" in refusal(send(emails="nope"))
    send(emails="a@example.com, b@example.com", rounds=3)
    stored = olga("GET", "reviews/settings/")
    assert (stored["rounds"], len(stored["emails"])) == (3, 2)
