"""The home page: every workspace that the person may see."""

from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpResponse

from assay.web.forms import cleaned
from assay.web.screen import Screen, workspace_url
from evals.overview.queries import workspace_statuses
from workspaces.accounts.access import Forbidden, administered_organizations, visible_workspaces
from workspaces.accounts.members import DEFAULT_ORGANIZATION, ensure_organization
from workspaces.services import create_workspace


class WorkspaceForm(forms.Form):
    name = forms.CharField(
        max_length=100,
        help_text="Commands and addresses use it.",
        widget=forms.TextInput({"placeholder": "sales-agent"}),
    )

    def __init__(self, *posted: Any, organizations: list[str]) -> None:
        super().__init__(*posted)
        self.fields["organization"] = forms.ChoiceField(
            choices=[(name, name) for name in organizations],
            initial=organizations[0],
            widget=forms.HiddenInput if len(organizations) == 1 else forms.Select,
        )


class Home(Screen):
    title = "Workspaces"
    template = "workspaces/workspaces.html"
    fragment = "web/parts/error.html"

    def workspace_form(self) -> WorkspaceForm | None:
        own = administered_organizations(self.user).order_by("name")
        names = list(own.values_list("name", flat=True))
        names = names or [DEFAULT_ORGANIZATION] * self.user.is_superuser
        return self.form(WorkspaceForm, organizations=names) if names else None

    def page(self) -> dict[str, Any]:
        page = self.paginate(visible_workspaces(self.user).order_by("organization__name", "name"))
        return {
            "page": page,
            "standings": workspace_statuses(list(page)),
            "form": self.workspace_form(),
        }

    def on_submit(self) -> HttpResponse:
        form = self.workspace_form()
        if form is None:
            raise Forbidden("Only an admin of an organization may add a workspace.")
        given = cleaned(form)
        with transaction.atomic():
            organization = ensure_organization(given["organization"], by=self.user)
            workspace = create_workspace(given["name"], organization, by=self.user)
        return self.go(workspace_url(workspace, "overview"))
