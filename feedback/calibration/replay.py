"""Grades the labelled answers under other settings, before those are adopted.

No result changes, and no label or note goes to the model.
"""

from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Prefetch, QuerySet

from assay.core.errors import InvalidInput, NotFound
from assay.core.verdicts import Outcome
from evals.evaluator.verdict import Verdict
from evals.execution.regrade_preview import RegradePreview, preview_regrade
from evals.models import Attempt, Result
from feedback.calibration.agreement import VERDICTS, Agreement
from feedback.calibration.labels import list_labels
from feedback.models import Label
from workspaces.accounts.access import Actor, require
from workspaces.drafts.context import Context, Kind
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.drafts.services import check_may_use, edit_draft, read_draft_items
from workspaces.jobs.queue import enqueue_job
from workspaces.jobs.runner import Work
from workspaces.models import Job, Role, Workspace
from workspaces.runtime.agent import AgentRuntime
from workspaces.runtime.providers import with_models_in_force
from workspaces.settings.store import read_connections

KIND = "replay"
LABELS_REPLAYED = 200  # The newest. A job has to end within a worker's time limit.


@dataclass(frozen=True, kw_only=True)
class Replayed:
    """One labelled result, with its stored outcome and the one that the settings would give."""

    result: int
    should_pass: bool
    before: str
    after: str
    detail: str

    @property
    def is_compared(self) -> bool:
        return self.before in VERDICTS and self.after in VERDICTS

    @property
    def change(self) -> str:
        if self.after not in VERDICTS:
            return "no_verdict"
        right = Outcome.PASSED if self.should_pass else Outcome.FAILED
        if self.after == right:
            return "still_right" if self.before == right else "now_right"
        return "still_wrong" if self.before == self.after else "now_wrong"


@transaction.atomic
def start_replay(workspace: Workspace, settings: EvaluatorSettings, *, by: Actor) -> Job:
    require(by, Role.EDITOR, workspace, to="replay the evaluator")
    draft = read_draft_items(workspace, [Kind.AGENT])
    proposed = draft.changed({Kind.EVALUATOR.value: settings.as_json()})
    check_may_use(workspace, proposed, instead_of=draft, by=by)
    if not list_labels(workspace).exists():
        raise InvalidInput("No result has a label yet. Open one, and say whether it is right.")
    if settings.kind == "model":
        _check_model(workspace, proposed)
    arguments = {"settings": settings.as_json()}
    return enqueue_job(
        workspace.jobs.create(kind=KIND, arguments=arguments, started_by=by.username)
    )


def list_replays(workspace: Workspace) -> QuerySet[Job]:
    return workspace.jobs.filter(kind=KIND)


def find_replay(workspace: Workspace, job_id: int) -> Job:
    job = list_replays(workspace).filter(pk=job_id).first()
    if job is None:
        raise NotFound(f"The workspace '{workspace.name}' has no replay {job_id}.")
    return job


def adopt_replay(job: Job, *, seen: str, by: Actor) -> None:
    """Puts its settings in the draft. `seen` is the digest of the evaluator that they replace."""
    name = Kind.EVALUATOR.value
    edit_draft(job.workspace, {name: job.arguments["settings"]}, seen={name: seen}, by=by)


def perform_replay(work: Work) -> dict[str, Any]:
    workspace = work.job.workspace
    labels = _distinct_labels(workspace)
    preview = preview_regrade(
        workspace,
        [label.result for label in labels],
        EvaluatorSettings(**work.job.arguments["settings"]),
        work,
    )
    rows = [_replayed(label, preview.verdicts[label.result_id]) for label in labels]
    return _document(rows, preview)


def replayed_rows(job: Job) -> list[Replayed]:
    return [Replayed(**row) for row in job.result["results"]] if job.result else []


def _check_model(workspace: Workspace, proposed: Context) -> None:
    """Says now, and not in the background, that there is none."""
    connections = read_connections(workspace)
    AgentRuntime(with_models_in_force(proposed, connections), connections).evaluator_model()


def _distinct_labels(workspace: Workspace) -> list[Label]:
    """A re-graded run shares its answers with the original, and they must count only once."""
    attempts = Attempt.objects.select_related("trace").defer("evidence", "report", "trace__steps")
    results = Result.objects.select_related("case")
    labels = list_labels(workspace).prefetch_related(
        Prefetch("result", results), "result__run", Prefetch("result__attempts", attempts)
    )
    newest: dict[object, Label] = {}
    for label in labels[:LABELS_REPLAYED]:
        answers = tuple(each.trace_id for each in label.result.attempts.all() if each.trace_id)
        newest.setdefault(answers or label.result_id, label)
    return list(newest.values())


def _replayed(label: Label, verdict: Verdict) -> Replayed:
    return Replayed(
        result=label.result_id,
        should_pass=label.should_pass,
        before=label.result.outcome,
        after=verdict.outcome,
        detail=verdict.detail,
    )


def _document(rows: list[Replayed], preview: RegradePreview) -> dict[str, Any]:
    # Both sides are measured on the same labels, or an error could pass for an improvement.
    compared = [row for row in rows if row.is_compared]
    before = Agreement.of((row.before == Outcome.PASSED, row.should_pass) for row in compared)
    after = Agreement.of((row.after == Outcome.PASSED, row.should_pass) for row in compared)
    return {
        "before": before.as_json(),
        "after": after.as_json(),
        "left_out": len(rows) - len(compared),
        "model": preview.model,
        "cost_usd": preview.cost_usd,
        "results": [vars(row) for row in rows],
    }
