"""API routes for gradings, their sampling and their comparison."""

from typing import Any
from uuid import UUID

from django.urls import path

from assay.schemas import graders as wire
from assay.schemas.base import Job, Page, Reply, Request
from assay.web.api.endpoint import WorkspaceEndpoint, one, operation
from assay.web.api.pagination import Paging, matching
from feedback.graders.api.graders import find_grader, present_grader
from feedback.graders.comparison import compare_graders, grade_for_comparison
from feedback.graders.sampling import set_sampling
from feedback.graders.tasks import grade_trace, sampling_of, spent_today
from feedback.models import Grading
from workspaces.jobs.queue import present_job
from workspaces.models import Role, Workspace


class GradingFilter(Paging):
    task_id: int | None = None
    grader_agent_id: UUID | None = None
    passed: bool | None = None


class Sampling(Request):
    share: float
    daily_budget_usd: float


class SamplingToday(Reply):
    share: float
    daily_budget_usd: float
    spent_today_usd: float | None


class ComparedTrace(Reply):
    task_id: int
    question: str
    people_approve: bool | None
    runs: list[wire.GraderRun]


class GraderComparison(Reply):
    graders: list[wire.Grader]
    agreements: list[dict[str, Any]]
    traces: list[ComparedTrace]


class TraceCount(Request):
    traces: int = 50


class GraderRunsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: GradingFilter) -> Page[wire.GraderRun]:
        """List gradings, newest first."""
        gradings = matching(
            self.workspace.gradings.select_related("rubric__grader", "trace", "record", "job"),
            trace__pk__exact=query.task_id,
            rubric__grader__uuid=query.grader_agent_id,
            passed=query.passed,
        )
        return query.newest_first(gradings.defer("trace__steps", "trace__rows"), _run)

    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: wire.NewGrading) -> wire.ExecuteAgentResponse | None:
        """Grade a trace or one of its steps. The reply is null where no grader fits."""
        chosen = body.grader_agent_id
        grading = grade_trace(
            one(self.workspace.traces.filter(pk=body.task_id), f"trace {body.task_id}"),
            step=body.node_id or "",
            tenant=body.tenant_id or "",
            grader=find_grader(self.workspace, chosen) if chosen else None,
            by=self.by,
        )
        return wire.ExecuteAgentResponse(task_id=grading.pk, status="pending") if grading else None


class GraderRunRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> wire.GraderRun:
        """Read a grading."""
        gradings = self.workspace.gradings.filter(record__pk=self.kwargs["task_id"])
        return _run(one(gradings, "such grading"))


class GraderComparisonRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> GraderComparison:
        """Compare the active graders on the same traces, disagreements first."""
        comparison = compare_graders(self.workspace)
        return GraderComparison(
            graders=list(map(present_grader, comparison.graders)),
            agreements=[agreement.as_json() for agreement in comparison.agreements],
            traces=[
                ComparedTrace(
                    task_id=row.trace.pk,
                    question=row.trace.question,
                    people_approve=row.people_approve,
                    runs=list(map(_run, row.gradings)),
                )
                for row in comparison.traces
            ],
        )

    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: TraceCount) -> Job | None:
        """Have every active grader score the same traces. Null where they all have."""
        job = grade_for_comparison(self.workspace, count=body.traces, by=self.by)
        return present_job(job) if job else None


class SamplingRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> SamplingToday:
        """Read how much live traffic is graded."""
        return _sampling(self.workspace)

    @operation(Role.ADMIN)
    def put(self, body: Sampling) -> SamplingToday:
        """Set the share of live traces that is graded, and its daily budget."""
        set_sampling(self.workspace, **dict(body), by=self.by)
        return _sampling(self.workspace)


def _sampling(workspace: Workspace) -> SamplingToday:
    sampling = sampling_of(workspace)
    return SamplingToday(
        share=sampling.share,
        daily_budget_usd=sampling.daily_budget_usd,
        spent_today_usd=spent_today(workspace),
    )


def _run(grading: Grading) -> wire.GraderRun:
    rubric = grading.rubric
    return wire.GraderRun.model_validate(
        {
            "task_id": grading.pk,
            "graded_task_id": grading.trace_id,
            "node_id": grading.step or None,
            "tenant_id": grading.trace.tenant or None,
            "grader_agent_id": rubric and rubric.grader.uuid,
            "rubric_name": rubric.grader.name if rubric else grading.validator_name,
            "version": rubric and rubric.version,
            "trigger": grading.trigger,
            "status": grading.status,
            "grader_result": grading.result,
            "error": grading.error or None,
            "cost_usd": grading.record.cost_usd,
            "created_at": grading.created_at,
        }
    )


TAG = "Gradings"
urlpatterns = [
    path("workspaces/<str:workspace>/grader-runs/", GraderRunsRoute.as_view()),
    path("workspaces/<str:workspace>/grader-runs/<int:task_id>/", GraderRunRoute.as_view()),
    path("workspaces/<str:workspace>/grader-comparison/", GraderComparisonRoute.as_view()),
    path("workspaces/<str:workspace>/sampling/", SamplingRoute.as_view()),
]
