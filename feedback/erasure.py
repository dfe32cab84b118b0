"""Erases traces with all that was made from them, such as one end user's."""

from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from assay.errors import InvalidInput, Refused
from assay.wording import counted
from evals.models import Attempt, Result, Run, StoredProbe
from feedback.models import BuilderTurn, Feedback, Grading, Problem, Proposal
from workspaces.models import Job, Role, Trace, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require

BATCH = 500
ERASED = "Erased."


def erase(workspace: Workspace, *, user: str = "", tenant: str = "", by: Actor) -> dict[str, int]:
    """The outcomes of tests stay, since the gate's history rests on them."""
    require(by, Role.ADMIN, workspace, to="erase traces")
    if bool(user) == bool(tenant):
        raise InvalidInput("Name either an end user or a tenant.")
    if busy := _busy_with(workspace):
        raise Refused(f"{busy} is still going, and may write of them again. Stop it, or wait.")
    members = workspace.end_users.filter(tenant__name=tenant).values("name")
    whose = Q(end_user=user) if user else Q(tenant=tenant) | Q(tenant="", end_user__in=members)
    traces = workspace.traces.filter(whose)
    counts = {
        "traces": traces.count(),
        "feedback": Feedback.objects.filter(trace__in=traces).count(),
    }
    if counts["traces"]:
        _forget_what_quotes(workspace, traces)
        delete_traces(traces)
    subject = f"the end user {user}" if user else f"the tenant {tenant}"
    summary = f"Erased {counted(counts['traces'], 'trace')} of {subject}"
    audit.record(workspace, by.username, "traces.erased", summary)
    return counts


def delete_traces(traces: QuerySet[Trace]) -> int:
    """In short transactions, since on SQLite a long one would stop all other work."""
    deleted = 0
    while ids := list(traces.order_by().values_list("pk", flat=True)[:BATCH]):
        with transaction.atomic():
            Attempt.objects.filter(trace__in=ids).update(trace=None, awaits="")
            gradings = list(Grading.objects.filter(trace__in=ids).values_list("record", flat=True))
            Trace.objects.filter(pk__in=[*ids, *gradings]).only("pk").delete()
        deleted += len(ids)
    return deleted


def _busy_with(workspace: Workspace) -> Run | Job | None:
    readers = workspace.jobs.filter(
        kind__in=["review", "builder", "grading"], status=Job.Status.RUNNING
    )
    return workspace.runs.filter(status=Run.Status.RUNNING).first() or readers.first()


@transaction.atomic
def _forget_what_quotes(workspace: Workspace, traces: QuerySet[Trace]) -> None:
    attempts = Attempt.objects.filter(trace__in=traces)
    results = Result.objects.filter(pk__in=attempts.values("result"))
    probes = set(attempts.exclude(probe=None).values_list("probe", flat=True))
    blank: dict[str, Any] = {"detail": ERASED, "explanation": None, "probe": None}
    results.update(answer_sql="", **blank)
    attempts.update(evidence=None, report=[], **blank)
    used = Attempt.objects.filter(probe__in=probes).values("probe")
    StoredProbe.objects.filter(pk__in=probes).exclude(pk__in=used).delete()

    problems = Problem.objects.filter(
        Q(sightings__trace__in=traces) | Q(sightings__result__in=results)
    )
    gone = set(problems.values_list("pk", flat=True))
    Problem.objects.filter(pk__in=gone).delete()
    for review in workspace.jobs.filter(kind="review", result__isnull=False) if gone else ():
        for name in ("problems", "follow_ups"):
            review.result[name] = [
                each for each in review.result.get(name, []) if each["id"] not in gone
            ]
        review.save(update_fields=["result"])
    Proposal.objects.filter(pk__in=Proposal.objects.filter(traces__in=traces).values("pk")).update(
        reason=ERASED
    )
    # The Builder does not record whose traces it has read.
    turns = BuilderTurn.objects.filter(chat__workspace=workspace, actions__icontains="_trace")
    turns.update(actions=[], reply=ERASED)
