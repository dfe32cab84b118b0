"""Settings: who holds which role."""

from typing import Any

from django import forms
from django.db.models import OuterRef, Q, Subquery
from django.http import HttpResponse
from django.urls import reverse

from assay.screens.forms import cleaned
from assay.screens.settings.base import SettingsScreen
from workspaces.models import Role
from workspaces.people.access import administers, role_in
from workspaces.people.members import set_role


class RoleForm(forms.Form):
    username = forms.CharField()
    role = forms.TypedChoiceField(
        choices=Role, coerce=lambda number: Role(int(number)), empty_value=None, required=False
    )


class MembersScreen(SettingsScreen):
    nav = "members"
    template = "screens/settings/members.html"

    def page(self) -> dict[str, Any]:
        organization = self.workspace.organization
        held = self.workspace.memberships.filter(staff=OuterRef("pk")).values("role")
        staff = organization.staff.select_related("user").annotate(role=Subquery(held))
        if not self.is_admin:
            staff = staff.filter(Q(is_admin=True) | Q(role__isnull=False))
        return {
            "page": self.paginate(staff.order_by("user__username")),
            "roles": Role.choices,
            "adds_staff": administers(organization, self.user),
        }

    def on_submit(self) -> HttpResponse:
        given = cleaned(RoleForm(self.request.POST))
        name, role = given["username"], given["role"]
        set_role(self.workspace, name, role, by=self.user)
        stays = role_in(self.workspace, self.user)
        return self.go(
            self.request.get_full_path() if stays else reverse("admin:index"),
            f"{name} is now {role.label.lower()}." if role else f"{name} no longer has access.",
        )
