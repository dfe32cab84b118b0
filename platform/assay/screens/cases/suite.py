"""The Test cases tab: the list, and the one button that runs it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.screens.base import WorkspaceScreen
from assay.screens.builder.offer import starter_request
from assay.screens.cases.access import refuse_a_version
from assay.screens.cases.transfer import FORMATS
from assay.screens.runs.parameters import number_in, search_in
from assay.wording import counted
from evals.cases.running import Forecast, forecast_run, run_in_progress, start_screen_run
from evals.cases.suite import NOT_RUN, STATUSES, Filter, Suite
from evals.models import Run
from evals.runs.ending import find_run, stop_run
from evals.runs.workers import any_worker_is_alive
from workspaces.cases.editing import delete_cases


class Cases(WorkspaceScreen):
    title = "Tests"
    nav = "cases"
    template = "screens/cases/cases.html"
    fragment = "screens/cases/parts/refresh.html"

    @cached_property
    def suite(self) -> Suite:
        return Suite(self.workspace, self.version, by=self.user)

    @cached_property
    def filter(self) -> Filter:
        asked = self.request.GET
        status = asked.get("status", "")
        return Filter(
            search=search_in(asked),
            status=status if status in STATUSES else "",
            tag=asked.get("tag", ""),
        )

    @property
    def selected(self) -> list[str]:
        return self.request.POST.getlist("selected")

    def page(self) -> dict[str, Any]:
        of_any_status = self.suite.keys(replace(self.filter, status=""))
        keys = self.suite.with_status(of_any_status, self.filter.status)
        page = self.paginate(keys)
        is_live = self.workspace.runs.filter(status=Run.Status.RUNNING).exists()
        return {
            "total": len(self.suite),
            "starter_request": "" if len(self.suite) else starter_request(self),
            "filter": self.filter,
            "tags": self.suite.tags,
            "matching": len(of_any_status),
            "statuses": [
                (status, "Not run" if status == NOT_RUN else status.title(), count)
                for status, count in self.suite.count_statuses(of_any_status).items()
            ],
            "page": page,
            "rows": self.suite.listed(list(page)),
            "formats": FORMATS,
            "is_live": is_live,
            "has_no_worker": (is_live or self.is_editor) and not any_worker_is_alive(),
            **self._run_button(keys),
        }

    def on_select(self) -> HttpResponse:
        button = self._run_button(self.suite.keys(self.filter))
        return self.render_part("screens/cases/parts/run_button.html", button)

    def on_refresh(self) -> None:
        """As a GET, but told which rows are ticked."""

    def on_submit(self) -> HttpResponse:
        """The run button, or the ▶ of one row."""
        keys = self.request.POST.getlist("only") or self.selected or self.suite.keys(self.filter)
        start_screen_run(self.workspace, self.version, keys, by=self.user)
        return self.go(self.request.get_full_path())

    def on_stop(self) -> HttpResponse:
        stop_run(find_run(self.workspace, number_in(self.request.POST, "run") or 0), by=self.user)
        return self.go(self.request.get_full_path())

    def on_delete(self) -> HttpResponse:
        refuse_a_version(self)
        seen = {key: self.request.POST.get(f"seen:{key}", "") for key in self.selected}
        deleted = delete_cases(self.workspace, seen, by=self.user)
        return self.go(self.request.get_full_path(), f"Deleted {counted(deleted, 'test case')}.")

    def _run_button(self, keys: list[str]) -> dict[str, Any]:
        forecast = forecast_run(self.suite, self.selected or keys)
        return {
            "run": run_in_progress(self.workspace, self.version),
            "selected": self.selected,
            "forecast": forecast,
            "run_label": self._label(forecast),
        }

    def _label(self, forecast: Forecast) -> str:
        if forecast.taken < forecast.wanted:
            return f"Run {forecast.taken:,} of {forecast.wanted:,}"
        if self.selected:
            return f"Run {forecast.taken:,} selected"
        return f"Run {forecast.taken:,} filtered" if self.filter else "Run all"
