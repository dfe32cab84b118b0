"""One run: its progress, its results, and what can be done with it."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.screens.base import PAGE_SIZE, WorkspaceScreen
from assay.screens.runs.parameters import outcome_in, reason_in, search_in
from assay.screens.runs.summary import Summary, percent
from evals.insights.documents import causes_document, insights_document, work_left
from evals.insights.waiting import request_insights
from evals.models import Run
from evals.runs import browsing
from evals.runs.approval import approve_run
from evals.runs.documents import run_warnings
from evals.runs.ending import find_run, resume_run, stop_run
from evals.runs.regrading import regrade_run
from evals.runs.tasks import enqueue
from evals.runs.workers import any_worker_is_alive

CELLS_IN_A_MATRIX = 500
CAUSES_SHOWN = 10


class RunScreen(WorkspaceScreen):
    nav = "runs"
    template = "screens/runs/run.html"
    fragment = "screens/runs/parts/run_refresh.html"

    @cached_property
    def run(self) -> Run:
        return find_run(self.workspace, self.kwargs["run"])

    def page(self) -> dict[str, Any]:
        run = self.run
        asked = self.request.GET
        filters = {
            "outcome": outcome_in(asked),
            "reason": reason_in(asked),
            "search": search_in(asked),
        }
        may_stop = self.is_admin if run.trigger == Run.Trigger.DEPLOY else self.is_editor
        is_stopped = run.status == Run.Status.STOPPED
        insights = insights_document(run)
        is_awaited = run.is_running or insights["activity"]
        return {
            "title": str(run),
            "run": run,
            "summary": Summary(run),
            "warnings": run_warnings(run),
            "reasons": browsing.count_reasons(run),
            "counts": {
                "failed": run.failed,
                "error": run.error,
                "passed": run.passed,
                "pending": run.pending,
            },
            "reliability": self._reliability() if run.attempts > 1 else None,
            "is_awaited": is_awaited,
            "insights": insights,
            "left": work_left(insights),
            "causes": [] if run.is_running else self._shared_causes(),
            "has_no_worker": is_awaited and not any_worker_is_alive(),
            "may_stop": run.is_running and may_stop,
            "may_resume": is_stopped and self.is_editor and not run.is_gate,
            "may_regrade": not run.is_running and self.edits_draft,
            **filters,
            **self._results(filters),
        }

    def on_stop(self) -> HttpResponse:
        stop_run(self.run, by=self.user)
        return self.go(self.url("run", self.run.pk))

    def on_resume(self) -> HttpResponse:
        enqueue(resume_run(self.run, by=self.user))
        return self.go(self.url("run", self.run.pk))

    def on_approve(self) -> HttpResponse:
        approve_run(self.run, by=self.user)
        return self.go(self.url("run", self.run.pk), "The changes are approved.")

    def on_regrade(self) -> HttpResponse:
        regrade = regrade_run(self.run, by=self.user)
        enqueue(regrade)
        return self.go(self.url("run", regrade.pk))

    def on_examine(self) -> HttpResponse:
        request_insights(self.run, by=self.user)
        return self.go(self.url("run", self.run.pk))

    def _shared_causes(self) -> list[dict[str, Any]]:
        shared = [cause for cause in causes_document(self.run) if len(cause["results"]) > 1]
        return shared[:CAUSES_SHOWN]

    def _reliability(self) -> dict[str, Any]:
        counts = browsing.count_attempts(self.run)
        return {**counts, "pass_at_k": percent(counts["ever_passed"], self.run.total)}

    def _results(self, filters: dict[str, str]) -> dict[str, Any]:
        askers = browsing.askers(self.run)
        if len(askers) > 1:
            keys = browsing.case_keys(self.run, **filters)
            page = self.paginate(keys, min(PAGE_SIZE, CELLS_IN_A_MATRIX // len(askers) or 1))
            return {"askers": askers, "page": page, "matrix": browsing.matrix(self.run, list(page))}
        page = self.paginate(browsing.result_ids(self.run, **filters))
        return {"askers": askers, "page": page, "results": browsing.read_results(list(page))}
