"""The warehouse's tables, and a console to look into them."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.errors import InvalidInput
from assay.screens.context.base import ContextScreen
from assay.screens.context.forms import ConsoleForm
from assay.sql.guard.names import Names
from assay.wording import counted
from workspaces.context.context import EVERY_TABLE, Kind
from workspaces.context.editing import hide_tables, scan_every_table
from workspaces.context.table_notes import TableNotes, TableSummary
from workspaces.models import Role
from workspaces.previews import preview_query

FILTERS = {
    "": "All tables",
    "visible": "Visible to the agent",
    "hidden": "Hidden",
    "undescribed": "Without a description",
}


class CatalogScreen(ContextScreen):
    title = "Catalog"
    nav = "catalog"
    template = "screens/context/catalog.html"

    @cached_property
    def found(self) -> list[TableSummary]:
        query = self.request.GET
        notes = TableNotes(self.context)
        return notes.search(self.catalog, query.get("q", ""), only=query.get("only", ""))

    def page(self) -> dict[str, Any]:
        return {
            "page": self.paginate(self.found),
            "filters": FILTERS,
            "scans_all": Kind.SCAN.named(EVERY_TABLE) in self.context.items,
        }

    def on_hide(self) -> HttpResponse:
        return self._set_hidden(True)

    def on_show(self) -> HttpResponse:
        return self._set_hidden(False)

    def on_scan(self) -> HttpResponse:
        changes = scan_every_table(self.workspace, "on" in self.request.POST, by=self.user)
        return self.saved(changes, self.request.get_full_path())

    def _set_hidden(self, hidden: bool) -> HttpResponse:
        if "all_matching" in self.request.POST:
            tables = [each.table for each in self.found]
        else:
            labels = self.request.POST.getlist("table")
            tables = [table for table in self.catalog.tables if table.label in labels]
        if not tables:
            raise InvalidInput("Select at least one table.")
        hide_tables(self.workspace, tables, hidden=hidden, by=self.user)
        state = "Hidden from the agent" if hidden else "Visible to the agent"
        return self.go(self.request.get_full_path(), f"{state}: {counted(len(tables), 'table')}.")


class Console(ContextScreen):
    title = "SQL console"
    nav = "catalog"
    template = "screens/context/console.html"
    fragment = "screens/context/parts/console_result.html"
    role_to_see = Role.EDITOR
    reading_actions = ("submit",)
    sample: dict[str, Any] | None = None

    def console_form(self, sql: str = "") -> ConsoleForm:
        initial = {"sql": sql, "as_user": self.request.GET.get("as", "")}
        return self.form(ConsoleForm, workspace=self.workspace, initial=initial)

    def page(self) -> dict[str, Any]:
        if self.is_htmx:
            return {"form": self.console_form()}
        tables, chosen = self.catalog.tables, self.catalog.table(self.request.GET.get("table", ""))
        sql = f"SELECT *\nFROM {Names(self.catalog).qualified(chosen)}\nLIMIT 20" if chosen else ""
        names = {column.name for table in tables for column in table.columns}
        return {
            "form": self.console_form(sql),
            "completions": sorted(names | {table.label for table in tables}),
        }

    def on_submit(self) -> None:
        if (form := self.console_form()).is_valid():
            typed = form.cleaned_data
            self.sample = preview_query(self.workspace, self.context, **typed, by=self.user)
