"""Applies a new threshold to past scored runs, with no model call."""

from itertools import groupby

from evals.evaluator.decision import decide
from evals.models import Attempt, Run
from evals.models.runs import PENDING
from evals.runs import ledger
from workspaces.context.evaluator import EvaluatorSettings
from workspaces.models import Workspace


def apply_threshold(workspace: Workspace, settings: EvaluatorSettings) -> None:
    """Leaves alone runs under way, scores given on another range, and what a release rests on.

    That is the gate's runs, a commit's, and scheduled ones, which serve as baselines. Also runs
    in which a find fails the case, since an answer there cannot pass unprobed.
    """
    if not settings.is_scored:
        return
    scored = workspace.runs.filter(evaluator__output="score", commit="")
    runs = scored.exclude(trigger__in=[*Run.GATE_TRIGGERS, Run.Trigger.SCHEDULE])
    for run in runs.exclude(status=Run.Status.RUNNING).select_for_update(no_key=True):
        used = EvaluatorSettings(**run.evaluator)
        is_comparable = used.is_scored and used.range == settings.range
        if is_comparable and not run.finds_fail and used.threshold != settings.threshold:
            _regrade(run, used.but(threshold=settings.threshold))


def _regrade(run: Run, settings: EvaluatorSettings) -> None:
    stored = Attempt.objects.filter(result__run=run).select_related("result", "trace")
    for result, group in groupby(stored.order_by("result", "number"), lambda each: each.result):
        attempts = list(group)
        scored = [attempt for attempt in attempts if attempt.score is not None]
        for attempt in scored:
            ledger.write_verdict(attempt, decide(ledger.read_verdict(attempt), settings))
            attempt.save(update_fields=["outcome", "reason", "detail", "marks"])
        is_complete = (
            sum(attempt.outcome != PENDING for attempt in attempts) == result.attempts_wanted
        )
        if scored and is_complete:
            ledger.settle(result, attempts)
    run.evaluator = settings.as_json()
    ledger.recount(run)
    run.save()
