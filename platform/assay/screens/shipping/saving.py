"""The dialogs that freeze the draft, and put a version back into it."""

from typing import Any

from django import forms
from django.http import HttpResponse

from assay.screens.forms import LongText, Seen
from assay.screens.shipping.base import DRAFT, Dialog, side
from evals.gate.outlook import restore_outlook, save_outlook
from evals.gate.saving import restore_version, save_version
from evals.runs.tasks import enqueue
from workspaces.models import Role


class SaveForm(forms.Form):
    note = LongText(label="Note", rows=2, required=False, max_length=2000)
    unverified = forms.BooleanField(label="I understand this ships unverified", required=False)
    seen = Seen()


class SaveVersion(Dialog):
    nav = "versions"
    body = "screens/shipping/parts/save.html"
    role_to_see = Role.EDITOR

    def page(self) -> dict[str, Any]:
        outlook = save_outlook(self.workspace)
        return {
            "title": f"Save the draft as v{outlook.latest.number + 1 if outlook.latest else 1}",
            "form": self.form(SaveForm),
            "outlook": outlook,
            **self.first_changes(outlook.changes, side(outlook.latest), DRAFT),
        }

    def on_submit(self) -> HttpResponse | None:
        if not (form := self.form(SaveForm)).is_valid():
            return None
        version, run = save_version(self.workspace, **form.cleaned_data, by=self.user)
        if run:
            enqueue(run)
        return self.go(self.url("version", version.number, v=None))


class RestoreVersion(Dialog):
    nav = "versions"
    body = "screens/shipping/parts/restore.html"
    role_to_see = Role.EDITOR

    def page(self) -> dict[str, Any]:
        version = self.find_version(self.kwargs["number"])
        changes, seen = restore_outlook(version)
        return {
            "title": f"Restore {version} into the draft",
            "seen": seen,
            **self.first_changes(changes, DRAFT, side(version)),
        }

    def on_submit(self) -> HttpResponse:
        version = self.find_version(self.kwargs["number"])
        restore_version(version, seen=self.request.POST.get("seen", ""), by=self.user)
        return self.go(self.url("versions", v=None), f"Restored {version} into the draft.")
