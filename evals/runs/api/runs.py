"""API routes for runs and their results."""

from typing import Literal

from django.http import HttpResponse
from django.urls import path

from assay.agents.base import Answer
from assay.schemas import runs as wire
from assay.schemas.base import Page
from assay.web.api.endpoint import WorkspaceEndpoint, download, one, operation
from assay.web.api.pagination import Paging, matching
from evals.evaluator.stored_probes import probe_keys
from evals.execution.services import resume_run, stop_run
from evals.models import Attempt, Result, Run
from evals.models.runs import PENDING
from evals.runs.approval import approve_run
from evals.runs.completion import find_run
from evals.runs.leases import any_worker_is_alive
from evals.runs.queue import enqueue
from evals.runs.reports import junit, present_result, present_run, present_summary, summary_as
from evals.runs.services import start_run
from workspaces.accounts import audit_log
from workspaces.models import Role
from workspaces.traces.store import answer_of


def queued(run: Run | None) -> Run | None:
    if run and run.is_running:
        enqueue(run)
    return run


class RunFilter(Paging):
    status: Literal["running", "finished", "stopped"] | None = None
    trigger: str | None = None
    version: int | None = None
    commit: str | None = None


class ResultFilter(Paging):
    run: int | None = None
    key: str | None = None
    user: str | None = None
    outcome: Literal["passed", "failed", "error", "needs_review"] | None = None
    reason: str | None = None


class RunsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: RunFilter) -> Page[wire.RunSummary]:
        """List runs, newest first."""
        runs = matching(
            self.workspace.runs.select_related("version", "environment"),
            status=query.status,
            trigger=query.trigger,
            commit=query.commit,
            version__number=query.version,
        )
        return query.newest_first(runs, present_summary)

    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: wire.RunOptions) -> wire.Run:
        """Start a run of the draft or of a version. A worker carries it out."""
        return present_run(queued(start_run(self.workspace, body, by=self.by)))


class RunEndpoint(WorkspaceEndpoint):
    @property
    def run(self) -> Run:
        return find_run(self.workspace, self.kwargs["run"])


class RunRoute(RunEndpoint):
    @operation()
    def get(self) -> wire.Run:
        """Read a run, with the results that have ended."""
        return present_run(self.run)


class RunSummaryRoute(RunEndpoint):
    @operation()
    def get(self) -> wire.RunProgress:
        """Read a run's status and counts alone, which is cheap enough to poll."""
        return summary_as(self.run, wire.RunProgress, has_worker=any_worker_is_alive())


class JunitRoute(RunEndpoint):
    @operation()
    def get(self) -> HttpResponse:
        """Download a run as JUnit XML."""
        run = self.run
        audit_log.record(self.workspace, self.by.username, "export.run", f"Exported run {run.pk}")
        return download(f"run-{run.pk}.xml", junit(self.workspace.name, run))


class RunStopRoute(RunEndpoint):
    @operation(Role.EDITOR)
    def post(self) -> wire.RunSummary:
        """Stop a run, and keep what is done."""
        return present_summary(stop_run(self.run, by=self.by))


class RunApprovalRoute(RunEndpoint):
    @operation(Role.ADMIN)
    def post(self) -> wire.RunSummary:
        """Approve a run's `access_changes`, so that they no longer fail it."""
        return present_summary(approve_run(self.run, by=self.by))


class RunResumptionRoute(RunEndpoint):
    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: wire.Resumption) -> wire.RunSummary:
        """Continue a stopped run. No finished case is asked again."""
        run = resume_run(self.run, **dict(body), by=self.by)
        queued(run)
        return present_summary(run)


class ResultsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: ResultFilter) -> Page[wire.Result]:
        """List the results that have ended, of any run, newest first."""
        results = matching(
            self.workspace.results.exclude(outcome=PENDING).select_related("case", "probe"),
            run__pk=query.run,
            case_key=query.key,
            end_user=query.user,
            outcome=query.outcome,
            reason=query.reason,
        )
        return query.newest_first(results, present_result)


class ResultEndpoint(WorkspaceEndpoint):
    @property
    def result(self) -> Result:
        ended = self.workspace.results.exclude(outcome=PENDING)
        return one(ended.filter(pk=self.kwargs["result"]), f"result {self.kwargs['result']}")


class ResultRoute(ResultEndpoint):
    @operation()
    def get(self) -> wire.ResultInFull:
        """Read a result, with each attempt's report and evidence."""
        result = self.result
        return wire.ResultInFull(
            **dict(present_result(result)),
            run=result.run_id,
            reference_sql=result.case.content.get("sql"),
            answers=[
                _attempt(attempt) for attempt in result.attempts.select_related("probe", "trace")
            ],
        )


def _attempt(attempt: Attempt) -> wire.Attempt:
    answer = answer_of(attempt.trace) if attempt.trace else Answer()
    said = {"queries": answer.queries, "columns": answer.columns, "rows": answer.rows}
    probed = probe_keys(attempt.probe.content if attempt.probe else None)
    made = {"task_id": attempt.trace_id, **said, **probed}
    names = wire.Attempt.model_fields.keys() - made.keys()
    return wire.Attempt(**made, **{name: getattr(attempt, name) for name in names})


TAG = "Runs"
_RUN = "workspaces/<str:workspace>/runs/<int:run>"
urlpatterns = [
    path("workspaces/<str:workspace>/runs/", RunsRoute.as_view()),
    path(f"{_RUN}/", RunRoute.as_view()),
    path(f"{_RUN}/summary/", RunSummaryRoute.as_view()),
    path(f"{_RUN}/junit/", JunitRoute.as_view()),
    path(f"{_RUN}/stop/", RunStopRoute.as_view()),
    path(f"{_RUN}/approval/", RunApprovalRoute.as_view()),
    path(f"{_RUN}/resume/", RunResumptionRoute.as_view()),
    path("workspaces/<str:workspace>/results/", ResultsRoute.as_view()),
    path("workspaces/<str:workspace>/results/<int:result>/", ResultRoute.as_view()),
]
