"""One table: its descriptions, whether it is hidden, and which columns are scanned."""

from functools import cached_property
from typing import Any

from django import forms
from django.core.paginator import Page
from django.http import HttpResponse

from assay.errors import AssayError, NotFound
from assay.screens.context.base import ContextScreen, SeenItems
from assay.screens.context.forms import PreviewAsForm, Prose
from assay.screens.forms import Switch
from assay.sql.catalog import Column, Table
from assay.sql.limits import DISTINCT_VALUES
from workspaces.catalog import key_words
from workspaces.context.context import Kind
from workspaces.context.diff import Change
from workspaces.context.editing import edit_items
from workspaces.context.table_notes import TableNotes
from workspaces.previews import column_values

COLUMNS_IN_A_PAGE = 100


class NotesForm(forms.Form):
    """Each field is named after the item that it edits."""

    seen = SeenItems()

    def __init__(self, *posted: Any, notes: dict[str, forms.Field], **arguments: Any) -> None:
        super().__init__(*posted, **arguments)
        self.notes = notes
        self.fields.update(notes)
        for number, field in enumerate(notes.values()):
            field.widget.attrs |= {"id": f"note-{number}", "aria-label": field.label}


class TableScreen(ContextScreen):
    nav = "catalog"
    template = "screens/context/table.html"
    reading_actions = ("values",)

    @cached_property
    def table(self) -> Table:
        label = self.request.GET.get("name", "")
        exact = (table for table in self.catalog.tables if table.label == label)
        if table := next(exact, self.catalog.table(label)):
            return table
        raise NotFound(self.warehouse_problem or f"The warehouse has no table '{label}'.")

    @cached_property
    def columns(self) -> "Page[Column]":
        return self.paginate(self.table.columns, COLUMNS_IN_A_PAGE)

    @cached_property
    def notes(self) -> TableNotes:
        return TableNotes(self.context)

    @cached_property
    def notes_form(self) -> NotesForm:
        fields: dict[str, forms.Field] = {
            self._item(Kind.DESCRIPTION): _description("Description", self.table.comment, rows=3),
            self._item(Kind.HIDDEN): Switch(
                label="Hide from the agent", help_text="No query can read a hidden table."
            ),
            self._item(Kind.SCAN): Switch(
                label="Scan all its columns",
                help_text=f"Shows the agent each column's values, if {DISTINCT_VALUES} or fewer.",
            ),
        }
        for column in self.columns:
            label = f"Description of {column.name}"
            fields[self._item(Kind.DESCRIPTION, column)] = _description(label, column.comment)
            fields[self._item(Kind.SCAN, column)] = Switch(label=f"Scan {column.name}")
        for field in fields.values():
            field.disabled = not self.edits_draft
        initial = {**self.context.items, "seen": self.seen(fields)}
        return self.form(NotesForm, notes=fields, initial=initial)

    def page(self) -> dict[str, Any]:
        if self.action and self.error and not self.catalog.tables:
            return {"title": "Catalog", "typed": self._typed_descriptions()}
        form, kinds = self.notes_form, (Kind.DESCRIPTION, Kind.HIDDEN, Kind.SCAN)
        return {
            "title": self.table.label,
            "table": self.table,
            "form": form,
            "table_fields": [form[self._item(kind)] for kind in kinds],
            "preview": PreviewAsForm(workspace=self.workspace),
            "page": self.columns,
            "rows": [
                {
                    "column": column,
                    "key": key_words(self.table, column),
                    "description": form[self._item(Kind.DESCRIPTION, column)],
                    "scan": form[self._item(Kind.SCAN, column)],
                }
                for column in self.columns
            ],
        }

    def on_submit(self) -> HttpResponse | None:
        def edit(typed: dict[str, Any]) -> list[Change]:
            seen = typed["seen"]
            # A column that came after the page was loaded had no field in it.
            items = {name: typed[name] or None for name in self.notes_form.notes if name in seen}
            return edit_items(self.workspace, items, seen=seen, by=self.user)

        return self.save(self.notes_form, edit, self.request.get_full_path())

    def on_values(self) -> HttpResponse:
        column, as_user = (self.request.POST.get(name, "") for name in ("column", "as_user"))
        found: dict[str, Any] = {"most": DISTINCT_VALUES}
        try:
            found["values"] = column_values(
                self.workspace,
                self.context,
                self.table.label,
                column,
                as_user=as_user,
                by=self.user,
            )
        except AssayError as error:
            self.error = error.message
        return self.render_part("screens/context/parts/values.html", found)

    def _item(self, kind: Kind, column: Column | None = None) -> str:
        return self.notes.item_name(kind, self.table, column)

    def _typed_descriptions(self) -> dict[str, Any]:
        """Without the warehouse there is no form to show them in."""
        posted, prefix = self.request.POST.dict(), Kind.DESCRIPTION.named("")
        return {name: text for name, text in posted.items() if name.startswith(prefix) and text}


def _description(label: str, comment: str, rows: int = 1) -> Prose:
    field = Prose(label=label, rows=rows)
    field.widget.attrs["placeholder"] = comment
    return field
