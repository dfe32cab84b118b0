"""Edits what a proposal would change. The same rules hold as for the model that wrote it."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.core.exceptions import BadRequest
from django.http import HttpResponse

from assay.errors import AssayError, Refused
from assay.screens.forms import LongText, Seen, SqlText, Switch, cleaned
from assay.screens.proposals.proposal import OfProposal
from feedback.proposals.deciding import revise
from feedback.proposals.edits import as_edit
from feedback.proposals.staleness import Conflict, rebased
from feedback.proposals.trials import start_trial
from workspaces.context.diff import Change, diff
from workspaces.context.draft import read_draft_items
from workspaces.models import Role

OVERTAKEN = (
    "Someone else's change clashes with yours, so nothing was saved. "
    "It is shown below, and saving again replaces it with your text."
)
Place = tuple[dict[str, Any], str]  # A part of the edit, and a key in it.


class EditForm(forms.Form):
    """It has a field for each text of the edit, and writes them back into that edit."""

    seen = Seen()

    def __init__(self, *data: Any, edit: dict[str, Any]) -> None:
        super().__init__(*data)
        self._edit, self._places = edit, dict[str, Place]()
        if grader := edit.get("grader"):
            self._add((grader, "name"), forms.CharField(label="Name"))
            self._add((grader, "rubric"), LongText(label="Rubric", rows=12))
        if "prompt" in edit:
            self._add((edit, "prompt"), LongText(label="Prompt", rows=12))
        for kind, rows in (("skill", 8), ("description", 3)):
            for name in edit.get(f"{kind}s", ()):
                label, advice = f"{kind.capitalize()}: {name}", "Left empty, it is removed."
                field = LongText(label=label, help_text=advice, rows=rows, required=False)
                self._add((edit[f"{kind}s"], name), field)
        for key in edit.get("golden", ()):
            self._add((edit["golden"], key), Switch(label=f"Show {key} to the agent as an example"))
        for case in edit.get("cases", ()):
            self._add((case, "question"), LongText(label="New case", rows=2))
            if "sql" in case:
                self._add((case, "sql"), SqlText(label="Its reference query"))
            else:
                self._add((case, "text"), LongText(label="Its reference", required=False))

    def edited(self) -> dict[str, Any]:
        given = cleaned(self)
        for name, (part, key) in self._places.items():
            part[key] = given[name]
        return self._edit

    def _add(self, place: Place, field: forms.Field) -> None:
        name = f"text_{len(self._places)}"
        self.fields[name], self._places[name] = field, place
        self.initial[name] = place[0][place[1]]


class EditProposal(OfProposal):
    """The form carries what it was written from, so a save undoes nothing that nobody was shown."""

    title = "Edit the proposal"
    template = "screens/proposals/edit.html"
    role_to_see = Role.EDITOR
    moved: Sequence[Change] = ()  # The draft's changes that would not merge.
    revised: Sequence[Change] = ()  # The proposal's own, since the form was loaded.

    def page(self) -> dict[str, Any]:
        form = self._form()
        form.initial["seen"] = signing.dumps(self._seen, compress=True)
        form.data = {**self.request.POST.dict(), "seen": form.initial["seen"]}
        shown = {"moved": self.moved, "revised": self.revised}
        return {"proposal": self.proposal, "form": form, **shown}

    def on_submit(self) -> HttpResponse:
        proposal, seen = self.proposal, self._seen
        try:
            revise(
                proposal,
                self._form().edited(),
                seen_revision=seen["revision"],
                based_on=seen["draft"],
                by=self.user,
            )
        except Refused as refusal:
            if self._show_other_edit(refusal):
                raise Refused(OVERTAKEN) from None
            raise
        try:
            if not (proposal.grader or proposal.trial):
                start_trial(proposal, by=self.user)
        except AssayError as error:
            messages.warning(self.request, f"It could not be tried. {error.message}")
        return self.go(self.address, "The proposal is saved.")

    def _show_other_edit(self, refusal: Refused) -> bool:
        """Once the page shows it, saving again replaces it knowingly."""
        seen = self._seen
        if isinstance(refusal, Conflict) and (name := refusal.item):
            now = read_draft_items(self.workspace, [name]).items.get(name)
            self.moved = [Change(name, seen["draft"].get(name), now)]
            seen["draft"][name] = now
            return True
        if refusal.code == "edit_conflict":
            proposed = self._proposed()
            self.revised = diff(seen["proposed"], proposed)
            seen.update(revision=self.proposal.revision, proposed=proposed)
            return True
        return False

    def _proposed(self) -> dict[str, Any]:
        proposal = self.proposal
        return {"grader": proposal.grader, **{each.name: each.after for each in proposal.diff}}

    @cached_property
    def _seen(self) -> dict[str, Any]:
        """The edit as the form first showed it, with the proposal and the draft of that time."""
        if self.action:
            try:
                return dict(signing.loads(self.request.POST.get("seen", "")))
            except signing.BadSignature:
                raise BadRequest from None
        own, clashing, grader = self.proposal.diff, [], self.proposal.grader
        draft = read_draft_items(self.workspace, [change.name for change in own])
        for position, change in enumerate(own):
            now = draft.items.get(change.name)
            with suppress(Conflict):
                [own[position]] = rebased([change], draft)
            if now not in (own[position].before, change.after):
                clashing.append(Change(change.name, change.before, now))
        self.moved = clashing
        return {
            "edit": {"grader": grader} if grader else as_edit(own),
            "revision": self.proposal.revision,
            "proposed": self._proposed(),
            "draft": {change.name: draft.items.get(change.name) for change in own},
        }

    def _form(self) -> EditForm:
        return self.form(EditForm, edit=deepcopy(self._seen["edit"]))
