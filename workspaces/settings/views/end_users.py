"""End users and tenants. They are settings, so no version holds them and only admins edit them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Count, Q, QuerySet
from django.http import HttpResponse

from assay.core.errors import NotFound
from assay.web.forms import Seen
from assay.web.screen import WorkspaceScreen
from workspaces.drafts.services import EditConflict
from workspaces.models import Role
from workspaces.settings import end_user_edits
from workspaces.settings.end_user_edits import (
    KINDS,
    TypedAttribute,
    attributes_from,
    typed_attributes,
)
from workspaces.settings.store import read_settings
from workspaces.settings.values import Settings


class TenantForm(forms.Form):
    name = forms.CharField(label="Name", max_length=200)
    seen = Seen()


class EndUserForm(TenantForm):
    tenant = forms.ChoiceField(label="Tenant", required=False)

    def __init__(self, *posted: Any, tenants: Sequence[str], **arguments: Any) -> None:
        super().__init__(*posted, **arguments)
        field = self.fields["tenant"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [("", "None"), *((name, name) for name in tenants)]


class EndUserList(WorkspaceScreen):
    title = "End users"
    nav = "end_users"
    template = "workspaces/settings/end_users.html"
    noun = "end user"

    def matching(self, search: str) -> QuerySet[Any]:
        named = Q(name__icontains=search) | Q(tenant__name__icontains=search)
        return self.workspace.end_users.select_related("tenant").filter(named)

    def page(self) -> dict[str, Any]:
        search = self.request.GET.get("q", "").strip()
        page = self.paginate(self.matching(search))
        rows = [(each, typed_attributes(each.attributes)) for each in page]
        return {"search": search, "page": page, "rows": rows, "noun": self.noun}


class TenantList(EndUserList):
    noun = "tenant"

    def matching(self, search: str) -> QuerySet[Any]:
        tenants = self.workspace.tenants.filter(name__icontains=search)
        return tenants.annotate(members=Count("end_users")).order_by("name")


class EntryScreen(WorkspaceScreen):
    """Adds or edits something that has a name and attributes."""

    nav = "end_users"
    template = "workspaces/settings/entry.html"
    role_to_see = role_to_post = Role.ADMIN
    noun = item_kind = list_route = ""
    is_stale = False

    def entries(self) -> dict[str, dict[str, Any]]:
        raise NotImplementedError

    def new_form(self, initial: dict[str, Any]) -> TenantForm:
        raise NotImplementedError

    def store(self, attributes: dict[str, Any], **typed: Any) -> None:
        raise NotImplementedError

    @cached_property
    def name(self) -> str:
        return self.request.GET.get("name", "")

    @cached_property
    def settings(self) -> Settings:
        return read_settings(self.workspace)

    @property
    def stored(self) -> dict[str, Any]:
        return self.entries().get(self.name, {})

    @property
    def fingerprint(self) -> str:
        return self.settings.items.get(f"{self.item_kind}:{self.name}", "")

    @cached_property
    def entry_form(self) -> TenantForm:
        form = self.new_form({"name": self.name, "seen": self.fingerprint})
        form.fields["name"].disabled = bool(self.name)
        return form

    def rows(self) -> list[TypedAttribute]:
        if self.action == "submit":
            columns = map(self.request.POST.getlist, ("attribute", "kind", "value"))
            return [
                TypedAttribute(name.strip(), kind, text.replace("\r\n", "\n"))
                for name, kind, text in zip(*columns, strict=False)
            ]
        if self.name:
            return typed_attributes(self.stored)
        # A new one most likely needs what the others have.
        other: dict[str, Any] = next(iter(self.entries().values()), {})
        return [TypedAttribute(row.name, row.kind) for row in typed_attributes(other)]

    def page(self) -> dict[str, Any]:
        if self.name and not (self.action or self.name in self.entries()):
            raise NotFound(f"There is no {self.noun} named '{self.name}'.")
        return {
            "title": self.name or f"Add {self.noun}",
            "form": self.entry_form,
            "rows": self.rows() or [TypedAttribute()],
            "kinds": KINDS,
            "attributes": typed_attributes(self.stored),
        }

    def on_submit(self) -> HttpResponse | None:
        if not (form := self.entry_form).is_valid():
            return None
        try:
            self.store(attributes_from(self.rows(), self.stored), **form.cleaned_data)
        except EditConflict:
            data = self.request.POST.copy()
            data["seen"] = self.fingerprint
            form.data, self.is_stale = data, True
            raise
        return self.go(self.url(self.list_route), f"Saved {form.cleaned_data['name']}.")


class EndUserScreen(EntryScreen):
    noun, item_kind, list_route = "end user", "user", "end_users"

    def entries(self) -> dict[str, dict[str, Any]]:
        return {name: user.attributes for name, user in self.settings.end_users.items()}

    @property
    def stored_tenant(self) -> str:
        return str(self.settings.users.get(self.name, {}).get("tenant", ""))

    def new_form(self, initial: dict[str, Any]) -> TenantForm:
        initial = {**initial, "tenant": self.stored_tenant}
        return self.form(EndUserForm, tenants=list(self.settings.tenants), initial=initial)

    def store(self, attributes: dict[str, Any], **typed: Any) -> None:
        end_user_edits.save_end_user(self.workspace, attributes=attributes, **typed, by=self.user)

    def on_remove(self) -> HttpResponse:
        end_user_edits.remove_end_user(self.workspace, self.name, by=self.user)
        return self.go(self.url(self.list_route), f"Removed {self.name}.")


class TenantScreen(EntryScreen):
    noun, item_kind, list_route = "tenant", "tenant", "tenants"

    def entries(self) -> dict[str, dict[str, Any]]:
        return self.settings.tenants

    def new_form(self, initial: dict[str, Any]) -> TenantForm:
        return self.form(TenantForm, initial=initial)

    def store(self, attributes: dict[str, Any], **typed: Any) -> None:
        end_user_edits.save_tenant(self.workspace, attributes=attributes, **typed, by=self.user)

    def on_remove(self) -> HttpResponse:
        end_user_edits.remove_tenant(self.workspace, self.name, by=self.user)
        return self.go(self.url(self.list_route), f"Removed {self.name}.")
