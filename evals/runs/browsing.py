"""Finds runs and results to look at. Every read is bounded, however long the history is."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Case, Count, Min, Q, QuerySet, When

from assay.errors import NotFound
from assay.verdicts import Outcome
from evals.models import Result, Run
from workspaces.context.context import Kind
from workspaces.models import Item, Version, Workspace

NOT_PASSED = (Outcome.FAILED, Outcome.ERROR)
_FAILURES_FIRST = Case(When(outcome__in=NOT_PASSED, then=0), default=1)
_BULK_OF_A_RUN = ("sealed_connections", "end_users")


@dataclass(frozen=True)
class Stretch:
    """Part of a history, newest first, and the ids from which its neighbours continue."""

    results: list[Result]
    newer_than: int | None
    older_than: int | None


@dataclass(frozen=True)
class Failures:
    """Where a result stands among those of its run that did not pass."""

    total: int
    position: int | None  # From 1. None where the result is not one of them.
    previous: int | None
    next: int | None


def list_runs(workspace: Workspace, version: Version | None = None) -> QuerySet[Run]:
    runs = workspace.runs.select_related("version", "environment").defer(*_BULK_OF_A_RUN)
    return runs.filter(version=version) if version else runs


def find_result(workspace: Workspace, result_id: int) -> Result:
    results = workspace.results.select_related("case", "run__version", "run__environment")
    result = results.filter(pk=result_id).first()
    if result is None:
        raise NotFound(f"The workspace '{workspace.name}' has no result {result_id}.")
    return result


def result_history(
    workspace: Workspace,
    *,
    size: int,
    version: Version | None = None,
    outcome: str = "",
    search: str = "",
    older_than: int | None = None,
    newer_than: int | None = None,
) -> Stretch:
    """Pages by id and counts nothing, so the oldest page costs as little as the newest."""
    found = _narrowed(workspace.results.all(), workspace.pk, outcome, search)
    if version:
        found = found.filter(run__in=version.runs.values("pk"))
    ids = found.values_list("pk", flat=True)
    if newer_than is not None:
        page = list(ids.filter(pk__gt=newer_than).order_by("pk")[: size + 1])
        has_newer, has_older = len(page) > size, True
    else:
        ids = ids if older_than is None else ids.filter(pk__lt=older_than)
        page = list(ids.order_by("-pk")[: size + 1])
        has_newer, has_older = older_than is not None, len(page) > size
    results = read_results(sorted(page[:size], reverse=True))
    return Stretch(
        results,
        newer_than=results[0].pk if results and has_newer else None,
        older_than=results[-1].pk if results and has_older else None,
    )


def result_ids(run: Run, *, outcome: str = "", search: str = "") -> QuerySet[Result, int]:
    """The run's results, failures first."""
    found = _narrowed(run.results.all(), run.workspace_id, outcome, search)
    return found.order_by(_FAILURES_FIRST, "pk").values_list("pk", flat=True)


def read_results(ids: Sequence[int]) -> list[Result]:
    """These results in this order, each with its case and its run. One that is gone is skipped."""
    results = Result.objects.select_related("case", "run__version", "run__environment")
    found = results.defer("answer_sql", *(f"run__{name}" for name in _BULK_OF_A_RUN)).in_bulk(ids)
    return [found[pk] for pk in ids if pk in found]


def askers(run: Run) -> list[str]:
    """The end users that it answered for. Every case is asked for all of them."""
    first_key = run.results.values("case_key")[:1]
    of_first_case = run.results.filter(case_key=first_key).exclude(end_user="")
    return list(of_first_case.values_list("end_user", flat=True))


def case_keys(run: Run, *, outcome: str = "", search: str = "") -> QuerySet[Result, str]:
    """The keys of the run's cases, those that failed for anyone first."""
    found = _narrowed(run.results.all(), run.workspace_id, outcome, search)
    by_case = found.values("case_key").annotate(rank=Min(_FAILURES_FIRST), first=Min("pk"))
    return by_case.order_by("rank", "first").values_list("case_key", flat=True)


def matrix(run: Run, keys: Sequence[str]) -> list[list[Result]]:
    """A row for each of these cases, with its results in the order of `askers`."""
    rows: dict[str, list[Result]] = {key: [] for key in keys}
    for result in run.results.filter(case_key__in=keys).select_related("case").defer("answer_sql"):
        rows[result.case_key].append(result)
    return list(rows.values())


def count_attempts(run: Run) -> dict[str, int]:
    """How many results passed in any attempt, and how many of those also failed in one."""
    return run.results.filter(attempts_passed__gt=0).aggregate(
        ever_passed=Count("pk"), unstable=Count("pk", filter=Q(outcome=Outcome.FAILED))
    )


def failures_around(result: Result) -> Failures:
    failures = Result.objects.filter(run=result.run_id, outcome__in=NOT_PASSED)
    ids = list(failures.values_list("pk", flat=True))
    return Failures(
        total=len(ids),
        position=ids.index(result.pk) + 1 if result.pk in ids else None,
        previous=max((pk for pk in ids if pk < result.pk), default=None),
        next=min((pk for pk in ids if pk > result.pk), default=None),
    )


def before_regrading(result: Result) -> Result | None:
    """The result whose answers this one graded again."""
    if result.run.regrades_id is None:
        return None
    same_case = Result.objects.filter(case_key=result.case_key, end_user=result.end_user)
    return same_case.filter(run=result.run.regrades_id).first()


def _narrowed(
    results: QuerySet[Result], workspace_id: int, outcome: str, search: str
) -> QuerySet[Result]:
    if outcome:
        results = results.filter(outcome=outcome)
    if search:
        cases = Item.objects.filter(workspace=workspace_id, name__startswith=Kind.CASE.named(""))
        matching = Q(content__question__icontains=search) | Q(content__key__icontains=search)
        results = results.filter(case__in=cases.filter(matching).values("pk"))
    return results
