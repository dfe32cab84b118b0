"""Settings: the workspace's audit log, and its identity and deletion."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from assay.screens.audit import exported, matching
from assay.screens.forms import cleaned
from assay.screens.settings.base import SettingsScreen
from evals.deletion import delete_workspace
from evals.gate.history import current_environments
from workspaces.models import Role
from workspaces.people.access import administers
from workspaces.people.audit import entries_of


class AuditLog(SettingsScreen):
    nav = "audit_log"
    template = "screens/settings/audit_log.html"
    role_to_see = Role.ADMIN

    def page(self) -> dict[str, Any]:
        entries = entries_of(self.workspace)
        return {"page": self.paginate(matching(entries, self.request.GET.get("q", "")))}

    def on_export(self) -> HttpResponse:
        return exported(self.workspace, by=self.user)


class DeletionForm(forms.Form):
    name = forms.CharField(
        label="Type the workspace's name to confirm",
        widget=forms.TextInput({"autocomplete": "off"}),
    )


class General(SettingsScreen):
    nav = "workspace_settings"
    template = "screens/settings/workspace.html"

    def page(self) -> dict[str, Any]:
        return {
            "form": self.form(DeletionForm, "delete"),
            "may_delete": administers(self.workspace.organization, self.user),
            "serving": [each for each in current_environments(self.workspace) if each.live],
        }

    def on_delete(self) -> HttpResponse:
        name = cleaned(self.form(DeletionForm, "delete"))["name"]
        delete_workspace(self.workspace, confirmed_name=name, by=self.user)
        return self.go(reverse("admin:index"), f"Deleted the workspace '{name}'.")
