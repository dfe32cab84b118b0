"""Keeps traces and samples of rows only as long as a workspace wants them."""

from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from evals.evaluator.withholding import without_rows, without_rows_found
from evals.models import Attempt, Result, Run, StoredProbe
from feedback.erasure import BATCH, delete_traces
from feedback.models import BuilderTurn
from workspaces.models import Workspace


def prune_all() -> None:
    limited = Q(keep_traces_days__isnull=False) | Q(keep_rows_days__isnull=False)
    for workspace in Workspace.objects.filter(limited):
        prune(workspace, trace_days=workspace.keep_traces_days, row_days=workspace.keep_rows_days)


def prune(workspace: Workspace, *, trace_days: int | None, row_days: int | None) -> dict[str, int]:
    """None keeps them all. Outcomes and costs of runs always stay."""
    counts, now = {"traces": 0, "samples": 0}, timezone.now()
    if row_days is not None:
        counts["samples"] = _drop_rows(workspace, now - timedelta(days=row_days))
    if trace_days is not None:
        old = workspace.traces.filter(created_at__lt=now - timedelta(days=trace_days))
        # An unfinished run may still grade its answers, and would otherwise ask for them again.
        wanted = Attempt.objects.filter(
            result__run__workspace=workspace, result__run__status=Run.Status.RUNNING
        )
        counts["traces"] = delete_traces(
            old.exclude(pk__in=wanted.exclude(trace=None).values("trace"))
        )
    return counts


def _drop_rows(workspace: Workspace, cutoff: datetime) -> int:
    dropped = workspace.traces.filter(created_at__lt=cutoff, rows__isnull=False).update(rows=None)
    ended = Attempt.objects.filter(result__workspace=workspace, result__ended_at__lt=cutoff)
    with_rows = ended.filter(evidence__isnull=False).exclude(evidence__has_key="is_withheld")
    last = 0
    while attempts := list(
        with_rows.filter(pk__gt=last).select_related("result").order_by("pk")[:BATCH]
    ):
        for attempt in attempts:
            assert attempt.evidence
            quoting, attempt.evidence = attempt.evidence["detail"], without_rows(attempt.evidence)
            for graded in (attempt, attempt.result):
                graded.detail = graded.detail.replace(quoting, attempt.evidence["detail"])
        Result.objects.bulk_update(
            [attempt.result for attempt in attempts if attempt.result.detail == attempt.detail],
            ["detail"],
        )
        Attempt.objects.bulk_update(attempts, ["evidence", "detail"])
        dropped, last = dropped + len(attempts), attempts[-1].pk
    old = StoredProbe.objects.filter(workspace=workspace, made_at__lt=cutoff)
    for probe in old.filter(content__holds_real_values=True):
        probe.key, probe.content = "", without_rows_found(probe.content)
        probe.save()
    turns = BuilderTurn.objects.filter(chat__workspace=workspace, job__created_at__lt=cutoff)
    turns.exclude(actions=[]).update(actions=[])
    return dropped
