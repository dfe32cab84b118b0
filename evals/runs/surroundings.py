"""What stands around one result: its run's other failures, and its case in other runs."""

from dataclasses import dataclass

from django.db.models import QuerySet

from assay.verdicts import Outcome
from evals.models import Result
from evals.runs.browsing import NOT_PASSED

EARLIER, LATER = 15, 5


@dataclass(frozen=True)
class Failures:
    """Where a result stands among those of its run that did not pass."""

    total: int
    position: int | None  # From 1. None where the result is not one of them.
    previous: int | None
    next: int | None


@dataclass(frozen=True)
class Past:
    """The same case for the same end user, in other runs."""

    recent: list[Result]  # Oldest first, with the result itself among them.
    last_pass: Result | None  # Before it.


def failures_around(result: Result) -> Failures:
    failures = Result.objects.filter(run=result.run_id, outcome__in=NOT_PASSED).order_by()
    ids = sorted(failures.values_list("pk", flat=True))
    return Failures(
        total=len(ids),
        position=ids.index(result.pk) + 1 if result.pk in ids else None,
        previous=max((pk for pk in ids if pk < result.pk), default=None),
        next=min((pk for pk in ids if pk > result.pk), default=None),
    )


def past_of(result: Result) -> Past:
    same = _of_its_case(result).filter(end_user=result.end_user)
    earlier = same.filter(pk__lt=result.pk).order_by("-pk")
    return Past(
        recent=[*list(earlier[:EARLIER])[::-1], result, *same.filter(pk__gt=result.pk)[:LATER]],
        last_pass=earlier.filter(outcome=Outcome.PASSED).first(),
    )


def for_every_asker(result: Result) -> list[Result]:
    """Its case in its run, once for each end user."""
    return list(_of_its_case(result).filter(run=result.run_id))


def before_regrading(result: Result) -> Result | None:
    """The result whose answers this one graded again."""
    if result.run.regrades_id is None:
        return None
    return _of_its_case(result).filter(run=result.run.regrades_id, end_user=result.end_user).first()


def _of_its_case(result: Result) -> QuerySet[Result]:
    same_case = Result.objects.filter(workspace=result.workspace_id, case_key=result.case_key)
    return same_case.only("run", "case", "outcome", "end_user")
