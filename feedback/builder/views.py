"""A chat with the Builder, and the approval of what it proposes."""

from functools import cached_property
from typing import Any

from django import forms
from django.http import Http404, HttpResponse

from assay.core.errors import NotFound
from assay.web.forms import LongText, cleaned, number_in
from assay.web.screen import WorkspaceScreen
from evals.runs.leases import any_worker_is_alive
from feedback.builder import requests
from feedback.builder.services import (
    DOLLARS,
    STEPS,
    BuilderMessage,
    can_suggest_a_suite,
    delete_chat,
    find_chat,
    find_turn,
    has_builder_model,
    list_chats,
    send,
    stop_chat,
    turns_of,
)
from feedback.models import BuilderChat, BuilderTurn, Proposal
from feedback.proposals.services import accept, all_cautions, reject
from feedback.proposals.staleness import conflict_of, draft_state, is_stale
from feedback.proposals.trials import start_trial
from feedback.proposals.views import DecisionForm
from workspaces.models import Role

LISTED_CHATS = 20


class MessageForm(forms.Form):
    message = LongText(rows=2, required=False, label="Message")
    max_steps = forms.IntegerField(
        label="Steps",
        required=False,
        widget=forms.NumberInput({"placeholder": STEPS}),
        help_text="Each is one question to the model, or one trial.",
    )
    max_cost_usd = forms.FloatField(
        label="Cost cap, in US dollars",
        required=False,
        widget=forms.NumberInput({"placeholder": f"{DOLLARS:g}"}),
        help_text="It needs the models' prices.",
    )


class Builder(WorkspaceScreen):
    title = "Builder"
    nav = "builder"
    role_to_see = Role.EDITOR
    template = "feedback/builder/builder.html"

    def check_access(self) -> None:
        super().check_access()
        self.chat: BuilderChat | None = None
        if "chat" in self.kwargs:
            self.chat = find_chat(self.workspace, self.kwargs["chat"], by=self.user)

    @property
    def message_form(self) -> MessageForm:
        return self.form(MessageForm)

    def page(self) -> dict[str, Any]:
        return {
            "form": self.message_form,
            "requests": requests,
            "turns": [self._shown(turn) for turn in turns_of(self.chat)] if self.chat else [],
            "chats": self.paginate(list_chats(self.workspace, by=self.user), LISTED_CHATS),
            "has_model": has_builder_model(self.workspace),
            "has_no_worker": not any_worker_is_alive(),
        }

    def render(self) -> HttpResponse:
        """A turn that is going or on trial asks for itself alone, so what is being typed stays."""
        turn_id = number_in(self.request.GET, "turn")
        if not (self.is_htmx and turn_id):
            return super().render()
        turn = find_turn(self.workspace, turn_id, by=self.user)
        shown = {"each": self._shown(turn), "has_no_worker": not any_worker_is_alive()}
        return self.render_part("feedback/builder/turn.html", shown)

    def on_submit(self) -> HttpResponse:
        given = {n: value for n, value in cleaned(self.message_form).items() if value is not None}
        given["message"] = self.request.POST.get("request") or given["message"]
        chat_id = self.chat.pk if self.chat else None
        turn = send(self.workspace, BuilderMessage(**given), chat_id=chat_id, by=self.user)
        return self.go(f"{self.url('builder_chat', turn.chat_id, v=None)}#turn-{turn.pk}")

    def on_stop(self) -> HttpResponse:
        stop_chat(self._open_chat, by=self.user)
        return self.go(f"{self.request.path}#message")

    def on_delete(self) -> HttpResponse:
        delete_chat(self.workspace, self._open_chat.pk, by=self.user)
        return self.go(self.url("builder"), "Deleted the chat. Its proposals are kept.")

    def on_accept(self) -> HttpResponse:
        seen = cleaned(self.form(DecisionForm, "accept"))
        proposal = accept(
            self._proposal, seen_revision=seen["revision"], seen_trial=seen["trial"], by=self.user
        )
        return self.go(f"{self.request.path}#proposal-{proposal.pk}")

    def on_try(self) -> HttpResponse:
        proposal = self._proposal
        start_trial(proposal, by=self.user)
        return self.go(f"{self.request.path}#proposal-{proposal.pk}")

    def on_reject(self) -> HttpResponse:
        proposal = reject(self._proposal, by=self.user)
        return self.go(f"{self.request.path}#proposal-{proposal.pk}")

    @property
    def _open_chat(self) -> BuilderChat:
        if self.chat is None:
            raise Http404
        return self.chat

    @property
    def _proposal(self) -> Proposal:
        made = self.workspace.proposals.filter(builder_turns__chat=self._open_chat)
        proposal = made.filter(pk=number_in(self.request.POST, "proposal") or 0).first()
        if proposal is None:
            raise NotFound("This chat made no such proposal.")
        return proposal

    @cached_property
    def _draft_state(self) -> str:
        return draft_state(self.workspace)

    def _shown(self, turn: BuilderTurn) -> dict[str, Any]:
        with_rows = [each for each in turn.actions if "rows" in each and "error" not in each]
        checked = [each for each in with_rows if each["name"] == "check_case"]
        return {
            "turn": turn,
            "tables": checked or with_rows[-1:],
            "proposals": [self._offer(proposal) for proposal in turn.proposals.all()],
        }

    def _offer(self, proposal: Proposal) -> dict[str, Any]:
        stale = is_stale(proposal, self._draft_state)
        return {
            "proposal": proposal,
            "cautions": all_cautions(proposal),
            "is_stale": stale,
            "conflict": stale and conflict_of(proposal),
        }


def starter_request(screen: WorkspaceScreen) -> str:
    """What the button says and sends. Empty where it would not work."""
    return (
        requests.STARTER_SUITE
        if screen.edits_draft and can_suggest_a_suite(screen.workspace)
        else ""
    )
