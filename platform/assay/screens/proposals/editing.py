"""Edits what a proposal would change. The same rules hold as for the model that wrote it."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse

from assay.errors import AssayError
from assay.screens.forms import LongText, SqlText, Switch, cleaned
from assay.screens.proposals.proposal import OfProposal
from feedback.proposals.deciding import revise
from feedback.proposals.edits import as_edit
from feedback.proposals.staleness import Conflict, rebased
from feedback.proposals.trials import start_trial
from workspaces.context.diff import Change
from workspaces.context.draft import read_draft_items
from workspaces.models import Role

Place = tuple[dict[str, Any], str]  # A part of the edit, and a key in it.


class EditForm(forms.Form):
    """It has a field for each text of the edit, and writes them back into that edit."""

    revision = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, *data: Any, edit: dict[str, Any], revision: int) -> None:
        super().__init__(*data)
        self.initial = {"revision": revision}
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
    title = "Edit the proposal"
    template = "screens/proposals/edit.html"
    role_to_see = Role.EDITOR

    def page(self) -> dict[str, Any]:
        return {"proposal": self.proposal, "form": self._form(), "moved": self._changes[1]}

    def on_submit(self) -> HttpResponse:
        proposal, form = self.proposal, self._form()
        revise(proposal, form.edited(), seen_revision=form.cleaned_data["revision"], by=self.user)
        try:
            if not (proposal.grader or proposal.trial):
                start_trial(proposal, by=self.user)
        except AssayError as error:
            messages.warning(self.request, f"It could not be tried. {error.message}")
        return self.go(self.address, "The proposal is saved.")

    @cached_property
    def _changes(self) -> tuple[list[Change], list[Change]]:
        """Its changes with the draft's merged in, and those of the draft that would not merge."""
        own, clashing = self.proposal.diff, []
        draft = read_draft_items(self.workspace, [change.name for change in own])
        for position, change in enumerate(own):
            now = draft.items.get(change.name)
            with suppress(Conflict):
                [own[position]] = rebased([change], draft)
            if now not in (own[position].before, change.after):
                clashing.append(Change(change.name, change.before, now))
        return own, clashing

    def _form(self) -> EditForm:
        grader = self.proposal.grader
        edit = {"grader": {**grader}} if grader else as_edit(self._changes[0])
        return self.form(EditForm, edit=edit, revision=self.proposal.revision)
