"""Writes a case or edits one, with a preview of its query."""

from functools import cached_property
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse

from assay.core.cases import Case, CaseKind
from assay.core.errors import AssayError, InvalidInput, NotFound
from assay.core.values import validated
from assay.web.forms import number_in
from assay.web.screen import WorkspaceScreen
from evals.cases.forms import CHART_ROLES, CaseForm, initial_values
from feedback.ratings.queries import dismiss, inbox, with_complaints
from workspaces.accounts.access import Forbidden
from workspaces.cases.references import with_order_decided
from workspaces.cases.services import Saved, add_case, case_from_trace, change_case, find_case
from workspaces.catalog.services import names_to_complete, preview_query
from workspaces.drafts.context import digest_of
from workspaces.drafts.diff import Change
from workspaces.drafts.edits import StaleEdit
from workspaces.models import Role, Trace
from workspaces.settings.store import read_connections
from workspaces.traces.queries import find_trace


def refuse_a_version(screen: WorkspaceScreen) -> None:
    if screen.version:
        raise Forbidden("A saved version cannot be edited.")


class DraftScreen(WorkspaceScreen):
    nav = "cases"
    role_to_see = Role.EDITOR

    def check_access(self) -> None:
        super().check_access()
        refuse_a_version(self)


class NewCase(DraftScreen):
    title = "Add test case"
    template = "evals/cases/editor.html"
    fragment = "evals/cases/parts/preview.html"
    sample: dict[str, Any] | None = None

    @cached_property
    def trace(self) -> Trace | None:
        trace_id = number_in(self.request.GET, "trace")
        return None if trace_id is None else find_trace(self.workspace, trace_id, by=self.user)

    @cached_property
    def faulted(self) -> Trace | None:
        """The trace with what was said against it, if it is in the inbox."""
        if self.trace is None:
            return None
        return with_complaints(
            self.workspace, inbox(self.workspace).filter(pk=self.trace.pk)
        ).first()

    @cached_property
    def case_form(self) -> CaseForm:
        return self.form(
            CaseForm, "submit", "preview", workspace=self.workspace, initial=self.initial()
        )

    def initial(self) -> dict[str, Any]:
        if self.trace:
            return {**initial_values(case_from_trace(self.trace)), "as_user": self.trace.end_user}
        has_warehouse = read_connections(self.workspace).warehouse.url
        return initial_values({"kind": CaseKind.SQL if has_warehouse else CaseKind.TEXT})

    def page(self) -> dict[str, Any]:
        form = self.case_form
        return {
            "form": form,
            "trace": self.trace,
            "faulted": self.faulted,
            "sample": self.sample,
            "chart": form.chart() if self.sample else None,
            "back": self.url("trace", self.trace.pk) if self.trace else self.url("cases"),
        }

    def save(self, case: Case) -> Saved:
        return add_case(self.workspace, case, by=self.user)

    def on_submit(self) -> HttpResponse | None:
        if not self.case_form.is_valid():
            return None
        saved = self.save(self.case_form.case())
        if self.faulted:
            dismiss(self.faulted, by=self.user)
        leaving = self.go(self.url("case", saved.case.key), "Saved to the draft.")
        if saved.warning:
            messages.warning(self.request, saved.warning)
        return leaving

    def on_preview(self) -> None:
        form = self.case_form
        form.errors.clear()  # A preview needs only the query.
        form.chart()  # Refuses one that is not valid, before the page draws it.
        sql, as_user = form["sql"].value() or "", form["as_user"].value() or ""
        if not sql.strip():
            raise InvalidInput("Write a query to preview.")
        context = self.read_context()
        self.sample = preview_query(self.workspace, context, sql, as_user=as_user, by=self.user)
        columns = self.sample["columns"]
        if len(columns) > 1 and not any(form[f"chart_{role}"].value() for role in CHART_ROLES):
            form.retype(chart_x=columns[0], chart_y=columns[-1])
        form.offer_columns(columns)


class EditCase(NewCase):
    title = "Edit test case"
    conflicts: tuple[Change, ...] = ()

    def initial(self) -> dict[str, Any]:
        try:
            case, seen = find_case(self.workspace, self.kwargs["key"])
        except NotFound:
            if self.action:  # Someone deleted it meanwhile, and what was typed must not be lost.
                return {}
            raise
        # An order that Assay chose is chosen afresh, so that it follows an edit of the question.
        undecided = case.replace(order=None)
        dialect = read_connections(self.workspace).warehouse.dialect
        shown = undecided if with_order_decided(undecided, dialect) == case else case
        return {**initial_values(shown.as_json()), "seen": seen}

    def page(self) -> dict[str, Any]:
        key = self.kwargs["key"]
        own = {"key": key, "back": self.url("case", key), "conflicts": self.conflicts}
        return super().page() | own

    def save(self, case: Case) -> Saved:
        seen = self.case_form.cleaned_data["seen"]
        case = validated(Case, {**dict(case), "key": self.kwargs["key"]}, what="The case")
        try:
            return change_case(self.workspace, case, seen=seen, by=self.user)
        except StaleEdit as stale:
            # The page now shows the other edit, so saving again replaces it knowingly.
            self.conflicts = tuple(stale.conflicts)
            for conflict in self.conflicts:
                self.case_form.retype(seen=digest_of(conflict.name, conflict.before))
            raise


class CompletionNames(DraftScreen):
    """Fetched after the editor has loaded, so that a slow warehouse does not hold up the page."""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            names = names_to_complete(self.workspace, self.read_context(), by=self.user)
        except AssayError:
            names = []  # A preview will say what is wrong.
        return JsonResponse({"names": names})
