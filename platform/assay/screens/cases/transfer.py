"""Imports cases from a file, and downloads them as one."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from assay.errors import InvalidInput
from assay.files.documents import check_size
from assay.screens.base import WorkspaceScreen
from assay.screens.cases.access import DraftScreen
from assay.screens.forms import Switch
from workspaces.cases.files import write_cases
from workspaces.cases.transfer import Imported, import_cases
from workspaces.context.context import Kind

FORMATS = {"csv": "CSV", "xlsx": "Excel", "json": "JSON", "jsonl": "JSON Lines", "yaml": "YAML"}


class ImportForm(forms.Form):
    file = forms.FileField(help_text="CSV, Excel, JSON, JSON Lines or YAML.")
    column = forms.CharField(label="Only rows where the column", required=False)
    value = forms.CharField(label="has the value", required=False)
    overwrite = Switch(label="Let outdated rows undo later edits")

    def clean(self) -> None:
        if self.cleaned_data.get("value") and not self.cleaned_data.get("column"):
            self.add_error("column", "Name the column that must have this value.")


class Import(DraftScreen):
    title = "Import test cases"
    template = "screens/cases/import.html"
    imported: Imported | None = None

    def page(self) -> dict[str, Any]:
        return {"form": self.form(ImportForm), "imported": self.imported}

    def on_submit(self) -> HttpResponse | None:
        form = self.form(ImportForm)
        if not form.is_valid():
            return None
        file, column = form.cleaned_data["file"], form.cleaned_data["column"]
        check_size(file.size, file.name)
        where = {column: form.cleaned_data["value"]} if column else {}
        overwrite = form.cleaned_data["overwrite"]
        done = import_cases(
            self.workspace, file.name, file.read(), where=where, overwrite=overwrite, by=self.user
        )
        if done.warnings or done.kept or done.ignored_columns:
            self.imported = done  # Too much to say in a passing message.
            return None
        counts = f"{done.added:,} added, {done.updated:,} updated, {done.unchanged:,} unchanged"
        return self.go(self.url("cases"), f"Imported {file.name}: {counts}.")


class Export(WorkspaceScreen):
    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if kwargs["format"] not in FORMATS:
            raise Http404
        name = f"{self.workspace.name}-{self.version or 'draft'}-cases.{kwargs['format']}"
        cases = list(self.read_context(leaving_out=(Kind.ANSWER,)).cases.values())
        try:
            data = write_cases(name, cases)
        except InvalidInput as error:
            messages.error(request, error.message)
            return self.go(self.url("cases"))
        disposition = content_disposition_header(as_attachment=True, filename=name)
        headers = {"Content-Disposition": disposition}
        return HttpResponse(data, content_type="application/octet-stream", headers=headers)
