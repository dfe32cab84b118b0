from unittest.mock import patch

import pytest
from django.test import TestCase

from feedback.builder.tools.cases import make_proposal
from feedback.models import BuilderChat, BuilderTurn, Proposal
from feedback.proposals.services import revise
from tests.support.api import Api, do_queued_work
from tests.support.builder import BY_REGION, STARTER, building, say, written_case
from tests.support.model_server import Fault, ToolCall
from tests.support.visitor import Visitor, refusal
from workspaces.drafts.services import edit_draft, read_draft

ADD = "Add a test case for orders by region"


@pytest.fixture
def model(cast, push_shop):
    with building() as model:
        push_shop(**model.keys)
        model.replies = [written_case("Orders by <b>region</b>?", BY_REGION)]
        yield model


@pytest.fixture
def chat(model, cast):
    """Ed, at a chat in which a case waits for him."""
    return Visitor(cast.ed, "builder_chat", "shop", say(Api(cast.ed), ADD)["chat"])


def test_with_no_model_it_says_so_and_nothing_offers_it(push_shop, cast):
    push_shop(cases=[])
    assert "The Builder needs a model" in Visitor(cast.ed, "builder", "shop").get().text
    for route in ("builder", "cases", "overview"):
        assert STARTER not in Visitor(cast.ed, route, "shop").get().text


@pytest.mark.parametrize("route", ["cases", "overview"])
def test_an_empty_suite_offers_a_starter_to_editors(route, model, push_shop, cast):
    assert STARTER not in Visitor(cast.ed, route, "shop").get().text
    push_shop(**model.keys, cases=[])
    assert f'name="request" value="{STARTER}"' in Visitor(cast.ed, route, "shop").get().text
    assert STARTER not in Visitor(cast.vera, route, "shop").get().text


def test_a_queued_message_says_that_there_is_no_worker_and_can_be_stopped(model, cast):
    assert Visitor(cast.ed, "builder", "shop").post(request=STARTER).status_code == 302
    chat = Visitor(cast.ed, "builder_chat", "shop", BuilderChat.objects.get().pk)
    assert "No worker is running" in chat.get().text
    too_soon = chat.post(message="Words to keep")
    assert "still working" in refusal(too_soon)
    assert "Words to keep" in too_soon.text
    chat.post(action="stop")
    assert "This was stopped" in chat.get().text
    chat.post(action="delete")
    assert not BuilderTurn.objects.exists()


def test_it_shows_the_rows_and_accepts_only_what_was_seen(chat, shop, cast):
    page, proposal = chat.get().text, Proposal.objects.get()
    assert "<td>north</td><td>3</td>" in page
    assert "<b>" not in page
    revise(proposal, {"cases": [{"question": "By region?", "sql": BY_REGION}]}, by=cast.olga)
    assert "has changed" in refusal(chat.post(action="accept", proposal=proposal.pk, revision=1))
    assert len(read_draft(shop).cases) == 2
    chat.post(action="accept", proposal=proposal.pk, revision=2)
    assert len(read_draft(shop).cases) == 3


def test_a_proposal_that_the_draft_moved_under_is_tried_again(chat, model, push_shop, shop):
    push_shop(**model.keys, prompt="Be brief.")
    assert "The draft has moved" in chat.get().text
    fields = {"proposal": Proposal.objects.get().pk, "revision": 1}
    assert "being tried again" in refusal(chat.post(action="accept", **fields))
    chat.post(action="reject", **fields)
    assert "Rejected" in chat.get().text
    assert len(read_draft(shop).cases) == 2


def test_try_again_only_tries_however_often_it_is_sent(chat, model, push_shop, shop):
    push_shop(**model.keys, prompt="Be brief.")
    assert 'value="accept"' not in chat.get().text
    proposal = Proposal.objects.get()
    shown = {"proposal": proposal.pk, "revision": 1, "trial": proposal.trial_id}
    for _ in range(2):
        with TestCase.captureOnCommitCallbacks(execute=True):
            assert chat.post(action="try", **shown).status_code == 302
        assert "On trial" in chat.get().text
        do_queued_work()
    assert "another trial" in refusal(chat.post(action="accept", **shown))
    assert len(read_draft(shop).cases) == 2


def test_a_proposal_keeps_what_changed_during_the_turn_and_minds_the_rows_read(model, cast, shop):
    edit = {"prompt": "Most orders are from the North."}
    propose = ToolCall("propose_edit", {"title": "Regions", "reason": "So.", "edit": edit})

    def colleague_first(turn, *arguments, **named):
        edit_draft(shop, {"prompt": "Use euros."}, seen={}, by=cast.olga)
        return make_proposal(turn, *arguments, **named)

    model.replies = [ToolCall("run_sql", {"sql": BY_REGION}), propose, "Done."]
    with patch("feedback.builder.tools.fixes.make_proposal", colleague_first):
        say(Api(cast.ed), "Note where the orders are from")
    proposal = Proposal.objects.get()
    assert proposal.diff[0].after == "Use euros.\nMost orders are from the North."
    assert "a value from a result's rows" in proposal.cautions[0]
    assert revise(proposal, {"add_to_prompt": "Think of the north."}, by=cast.ed).cautions
    assert not revise(proposal, {"add_to_prompt": "Think of regions."}, by=cast.ed).cautions


def test_a_model_that_is_down_is_named(model, cast):
    model.replies = [Fault(401)]
    turn = say(Api(cast.ed), "Hello")
    assert "401" in Visitor(cast.ed, "builder_chat", "shop", turn["chat"]).get().text


def test_nobody_else_finds_a_chat_or_its_turn(chat, cast):
    olga = Visitor(cast.olga, "builder", "shop")
    assert ADD not in olga.get().text
    assert olga.client.get(chat.address).status_code == 404
    turn = {"turn": BuilderTurn.objects.get().pk}
    assert olga.client.get(olga.address, turn, headers={"HX-Request": "1"}).status_code == 404
