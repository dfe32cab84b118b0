"""API routes for the evaluator: re-grading, trials of settings, labels and replays."""

from typing import Any, Literal

from django.urls import path
from pydantic import Field

from assay.schemas.base import Change, Job, Page, Reply, Request
from assay.schemas.runs import Result, RunSummary
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from assay.web.api.pagination import Paging
from evals.execution.regrade_preview import try_settings
from evals.runs.api.runs import ResultEndpoint, RunEndpoint, queued
from evals.runs.comparison import compare_runs
from evals.runs.completion import find_run
from evals.runs.regrade import regrade_run
from evals.runs.reports import present_result, present_summary
from feedback.calibration import labels, replay
from feedback.calibration.agreement import agreement_report, disagreement_queue
from workspaces.drafts.api import present_changes
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.jobs.queue import present_job
from workspaces.models import Role


class Baseline(Request):
    baseline: int = Field(description="The earlier run.")


class ResultPair(Reply):
    before: int | None
    after: int | None


class RunComparison(Reply):
    results: dict[str, list[ResultPair]] = Field(description="Ids of results, by how they moved.")
    edits: list[Change]


class SettingsToTry(Request):
    evaluator: EvaluatorSettings
    send: bool = Field(default=True, description="False only shows what would be sent.")


class TriedSettings(Reply):
    model: str
    messages: list[dict[str, Any]]
    outcome: Literal["passed", "failed", "error", "needs_review"] | None
    detail: str | None
    case_edited: bool = Field(description="Whether the case has changed since the result.")


class NewLabel(Request):
    should_pass: bool
    note: str = ""


class SeenEvaluator(Request):
    seen: str = Field(description="The digest of the draft's `evaluator` item.")


class RunComparisonRoute(RunEndpoint):
    @operation()
    def get(self, query: Baseline) -> RunComparison:
        """Compare a run with an earlier one."""
        compared = compare_runs(find_run(self.workspace, query.baseline), self.run)
        return RunComparison(
            results={
                str(shift): [ResultPair(before=pair.before, after=pair.after) for pair in pairs]
                for shift, pairs in compared.pairs.items()
            },
            edits=present_changes(compared.edits),
        )


class RegradeRoute(RunEndpoint):
    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self) -> RunSummary:
        """Grade a run's stored answers again, as a new run, by the draft's evaluator and cases."""
        run = regrade_run(self.run, by=self.by)
        queued(run)
        return present_summary(run)


class SettingsTrialRoute(ResultEndpoint):
    @operation(Role.EDITOR)
    def post(self, body: SettingsToTry) -> TriedSettings:
        """Try unsaved evaluator settings on a result. Nothing is stored."""
        trial = try_settings(self.result, body.evaluator, send=body.send, by=self.by)
        return TriedSettings(
            model=trial.model,
            case_edited=trial.is_case_edited,
            messages=trial.messages,
            outcome=trial.verdict.outcome.value if trial.verdict else None,
            detail=trial.verdict.detail if trial.verdict else None,
        )


class LabelRoute(ResultEndpoint):
    @operation()
    def put(self, body: NewLabel) -> dict[str, Any]:
        """Record a person's own verdict. It never changes the result or a gate."""
        return labels.label_document(labels.label_result(self.result, **dict(body), by=self.by))

    @operation(status=204)
    def delete(self) -> None:
        """Remove a result's label."""
        labels.remove_label(self.result, by=self.by)


class LabelsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: Paging) -> Page[dict[str, Any]]:
        """List labels, newest first."""
        return query.newest_first(labels.list_labels(self.workspace), labels.label_document)


class AgreementRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> dict[str, Any]:
        """Read the evaluator's agreement with the labels: a confusion matrix and Cohen's kappa."""
        return agreement_report(self.workspace).as_json()


class DisagreementsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: Paging) -> Page[Result]:
        """List the unlabelled results on which the model and execution disagree."""
        waiting = self.workspace.results.filter(pk__in=disagreement_queue(self.workspace))
        return query.newest_first(waiting.select_related("case"), present_result)


class ReplaysRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: EvaluatorSettings) -> Job:
        """Replay changed evaluator settings against the labels, as a job."""
        return present_job(replay.start_replay(self.workspace, body, by=self.by))


class ReplayAdoptionRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR, status=204)
    def post(self, body: SeenEvaluator) -> None:
        """Put a replay's settings in the draft."""
        job = replay.find_replay(self.workspace, self.kwargs["job"])
        replay.adopt_replay(job, seen=body.seen, by=self.by)


TAG = "Evaluator"
_IN = "workspaces/<str:workspace>"
urlpatterns = [
    path(f"{_IN}/runs/<int:run>/comparison/", RunComparisonRoute.as_view()),
    path(f"{_IN}/runs/<int:run>/regrade/", RegradeRoute.as_view()),
    path(f"{_IN}/results/<int:result>/trial/", SettingsTrialRoute.as_view()),
    path(f"{_IN}/results/<int:result>/label/", LabelRoute.as_view()),
    path(f"{_IN}/labels/", LabelsRoute.as_view()),
    path(f"{_IN}/agreement/", AgreementRoute.as_view()),
    path(f"{_IN}/disagreements/", DisagreementsRoute.as_view()),
    path(f"{_IN}/replays/", ReplaysRoute.as_view()),
    path(f"{_IN}/replays/<int:job>/adoption/", ReplayAdoptionRoute.as_view()),
]
