"""Performs one turn."""

from typing import Any

from assay.errors import Cancelled
from feedback.builder import requests
from feedback.builder.desk import BecameConfidential, Desk, OverBudget, ToolFault
from feedback.builder.dialogue import Dialogue
from feedback.builder.fixing import FixContext
from feedback.builder.starter import SuggestSuite
from feedback.models.builder import BuilderTurn
from workspaces.context.context import Kind
from workspaces.context.draft import read_draft
from workspaces.jobs.performing import Work
from workspaces.rig import Rig
from workspaces.settings.store import read_connections


def perform_turn(work: Work) -> dict[str, Any]:
    turn = BuilderTurn.objects.filter(job=work.job).first()
    if turn is None:
        raise Cancelled
    workspace = turn.chat.workspace
    draft = read_draft(workspace, leaving_out=[Kind.ANSWER])
    with Rig(draft, read_connections(workspace)) as rig:
        desk = Desk(turn, work, rig)
        try:
            turn.reply = _reply(desk)
        finally:
            desk.save()
    # Any viewer can read a job, so its result says nothing of the chat.
    return {"turn": turn.pk, "proposals": [each.pk for each in turn.proposals.all()]}


def _reply(desk: Desk) -> str:
    try:
        desk.begin("Reading the request")
        if requests.wants_a_fix(desk.turn.message):
            return FixContext().use(desk)
        if requests.wants_a_starter_suite(desk.turn.message):
            return SuggestSuite().use(desk)
        return Dialogue(desk).run()
    except ToolFault as fault:
        return fault.told
    except OverBudget as limit:
        return f"{limit} Raise the budget and ask again to go further."
    except BecameConfidential:
        desk.record("restart", output="The organization has become confidential.")
        return _reply(desk)
