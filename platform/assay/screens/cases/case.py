"""One case: what it asks, the data that answers it, and how it has fared."""

from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse

from assay.cases import Case
from assay.screens.base import WorkspaceScreen
from assay.screens.cases.access import refuse_a_version
from assay.screens.cases.forms import KINDS, AsUser
from evals.cases.history import results_of_case
from evals.cases.running import start_screen_run
from evals.cases.suite import is_edited
from evals.models.runs import PENDING
from evals.runs.workers import any_worker_is_alive
from workspaces.cases.editing import delete_cases, find_case
from workspaces.previews import preview_query

RESULTS_ON_A_PAGE = 20


class CaseScreen(WorkspaceScreen):
    nav = "cases"
    template = "screens/cases/case.html"
    fragment = "screens/cases/parts/recent_runs.html"
    sample: dict[str, Any] | None = None

    @cached_property
    def found(self) -> tuple[Case, str]:
        return find_case(self.workspace, self.kwargs["key"], self.version)

    def page(self) -> dict[str, Any]:
        case, seen = self.found
        results = results_of_case(self.workspace, case.key, self.version).select_related("case")
        page = self.paginate(results, RESULTS_ON_A_PAGE)
        is_live = any(result.outcome == PENDING for result in page)
        form = self.form(forms.Form, "data")
        form.fields["as_user"] = AsUser(self.workspace, "Preview as")
        return {
            "title": case.question[:100],
            "case": case,
            "seen": seen,
            "should": KINDS[case.kind],
            "form": form,
            "sample": self.sample,
            "page": page,
            "results": [(r, is_edited(case.as_json(), since=r.case.content)) for r in page],
            "is_live": is_live,
            "has_no_worker": is_live and not any_worker_is_alive(),
        }

    def on_data(self) -> None:
        self.fragment = "screens/cases/parts/data.html"
        sql, as_user = self.found[0].sql, self.request.POST.get("as_user", "")
        context = self.read_context()
        self.sample = preview_query(self.workspace, context, sql, as_user=as_user, by=self.user)

    def on_run(self) -> HttpResponse:
        start_screen_run(self.workspace, self.version, [self.found[0].key], by=self.user)
        return self.go(self.url("case", self.kwargs["key"]))

    def on_delete(self) -> HttpResponse:
        refuse_a_version(self)
        seen = {self.kwargs["key"]: self.request.POST.get("seen", "")}
        deleted = delete_cases(self.workspace, seen, by=self.user)
        return self.go(self.url("cases"), "Deleted the test case." if deleted else "")
