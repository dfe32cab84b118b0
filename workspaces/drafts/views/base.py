"""What the editors of a context share."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse

from assay.core.errors import AssayError
from assay.sql.catalog import Catalog
from assay.web.screen import WorkspaceScreen
from workspaces.accounts.access import Forbidden
from workspaces.catalog.services import whole_catalog
from workspaces.drafts.context import Context, digest_of
from workspaces.drafts.diff import Change
from workspaces.drafts.edits import StaleEdit


class SeenItems(forms.JSONField):
    """The digest of each item that the form shows, by name."""

    widget = forms.HiddenInput

    def validate(self, value: Any) -> None:
        if not isinstance(value, dict):
            raise forms.ValidationError("Reload the page, and try again.")


class ContextScreen(WorkspaceScreen):
    reading_actions: tuple[str, ...] = ()  # These change nothing, so a version allows them too.
    conflicts: Sequence[Change] = ()
    warehouse_problem = ""

    def check_access(self) -> None:
        super().check_access()
        if self.version and self.action and self.action not in self.reading_actions:
            raise Forbidden("A saved version cannot be edited.")

    @cached_property
    def context(self) -> Context:
        return self.read_context()

    @cached_property
    def catalog(self) -> Catalog:
        """Empty, with a `warehouse_problem`, where it cannot be read."""
        try:
            return whole_catalog(self.workspace, by=self.user)
        except AssayError as error:
            self.warehouse_problem = error.message
            return Catalog("", ())

    @cached_property
    def end_user_names(self) -> list[str]:
        return list(self.workspace.end_users.values_list("name", flat=True))

    def seen(self, names: Iterable[str]) -> dict[str, str]:
        return {name: digest_of(name, self.context.items.get(name)) for name in names}

    def save(
        self, form: forms.Form, edit: Callable[[dict[str, Any]], list[Change]], then: str
    ) -> HttpResponse | None:
        """After a conflict the page shows the other edit, and saving again replaces it."""
        if not form.is_valid():
            return None
        try:
            return self.saved(edit(form.cleaned_data), then)
        except StaleEdit as stale:
            self.conflicts = stale.conflicts
            shown = {each.name: digest_of(each.name, each.before) for each in self.conflicts}
            data = self.request.POST.copy()
            data["seen"] = json.dumps(form.cleaned_data["seen"] | shown)
            form.data = data
            raise

    def saved(self, changes: list[Change], then: str) -> HttpResponse:
        return self.go(then, "Saved to the draft." if changes else "Nothing changed.")
