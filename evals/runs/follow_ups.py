"""What is left to explain or probe in a run, and the causes that its failures share."""

from django.db.models import Count, Q, QuerySet

from assay.core.formatting import counted
from assay.core.verdicts import Outcome, Reason
from assay.schemas.insights import Cause, Failure, Insights
from evals.evaluator.verdict import FollowUp, Mark
from evals.models import Attempt, Run, StoredProbe
from evals.models.runs import PENDING

NOT_PROBED = Q(marks__icontains=Mark.NOT_PROBED.value)
_WAITING = Attempt.objects.exclude(awaits=FollowUp.NOTHING).exclude(result__outcome=PENDING)


def waiting(run: Run) -> QuerySet[Attempt]:
    return _WAITING.filter(result__run=run)


def count_waiting(run: Run) -> dict[str, int]:
    """How many results wait for each follow-up."""
    by_follow_up = waiting(run).order_by().values_list("awaits")
    return dict(by_follow_up.annotate(Count("result", distinct=True)))


def activity(run: Run) -> str | None:
    job = run.insights_job
    if job is None or not job.is_open:
        return None
    return "probing" if job.arguments["step"] == FollowUp.PROBE else "explaining"


def present_insights(run: Run) -> Insights:
    counts, job = count_waiting(run), run.insights_job
    return Insights(
        activity=activity(run),
        to_explain=counts.get(FollowUp.EXPLANATION, 0),
        to_probe=counts.get(FollowUp.PROBE, 0),
        **run.results.aggregate(
            finds=Count("pk", filter=Q(probe__outcome=StoredProbe.FOUND)),
            held=Count("pk", filter=Q(reason=Reason.RIGHT_BY_LUCK, outcome=Outcome.NEEDS_REVIEW)),
            not_probed=Count("pk", filter=NOT_PROBED),
        ),
        problem=(job.problem or None) if job and counts else None,
    )


def work_left(insights: Insights) -> str:
    """In words; empty where there is none."""
    counts = {"explained": insights.to_explain, "probed": insights.to_probe}
    left = [f"{counted(count, 'answer')} not {verb} yet" for verb, count in counts.items() if count]
    return " and ".join(left)


def present_causes(run: Run) -> list[Cause]:
    """The run's explained failures by cause, the commonest first."""
    if not run.failed:
        return []
    explained = run.results.filter(outcome=Outcome.FAILED, explanation__isnull=False)
    rows = explained.values_list("pk", "case_key", "end_user", "explanation__changes")
    stored = {(pk, key, user): {"changes": changes} for pk, key, user, changes in rows}
    if not stored:
        return []
    from assay.sql.explain import shared_causes  # Late, for a run that passes has no use for it.

    return [
        Cause(
            cause=group.cause,
            title=group.title,
            results=[Failure(id=pk, key=key, user=by or None) for pk, key, by in group.members],
        )
        for group in shared_causes(stored)
    ]
