"""How each case has fared. A saved version counts only its own runs; the draft counts all."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery, Window
from django.db.models.functions import DenseRank, Substr

from assay.core.verdicts import NOT_PASSED, WORST_FIRST, Outcome
from evals.models import Result, Run
from evals.models.runs import PENDING
from workspaces.drafts.context import Kind
from workspaces.models import Item, Version, Workspace

RECENT_RUNS = 10
# Of a case's results for several end users in one run, the first in this order stands for all.
PRECEDENCE = (PENDING, *WORST_FIRST)


class Latest(NamedTuple):
    """How each case ended when it last ran, and what one attempt at it cost, by its key."""

    outcomes: dict[str, str]
    costs_usd: dict[str, float | None]


class CaseOutcome(NamedTuple):
    """A case in one run."""

    result_id: int
    run_id: int
    outcome: str


@dataclass
class History:
    runs: int = 0
    recent: list[CaseOutcome] = field(default_factory=list)  # Newest first.


def latest_results(workspace: Workspace, version: Version | None = None) -> Latest:
    rows = Result.objects.filter(pk__in=_last_ids(workspace, version)).order_by()
    regrades = set(workspace.runs.filter(trigger=Run.Trigger.REGRADE).values_list("pk", flat=True))
    latest, shared_run = Latest({}, {}), {}
    for key, run, user, outcome, cost, attempts in rows.values_list(
        "case_key", "run", "end_user", "outcome", "cost_usd", "attempts_made"
    ):
        latest.outcomes[key] = outcome
        # An error may come before anything is spent, and a re-grade asks no agent.
        if outcome != Outcome.ERROR and run not in regrades:
            latest.costs_usd[key] = cost and cost / (attempts or 1)
        if user:
            shared_run[key] = run
    faults = Result.objects.filter(run__in={0, *shared_run.values()}, outcome__in=NOT_PASSED)
    for key, run, outcome in faults.order_by().values_list("case_key", "run", "outcome"):
        if shared_run.get(key) == run:
            latest.outcomes[key] = min(outcome, latest.outcomes[key], key=PRECEDENCE.index)
    return latest


def histories(
    workspace: Workspace, keys: Sequence[str], version: Version | None = None
) -> dict[str, History]:
    results = _results(workspace, version).filter(case_key__in=keys).order_by()
    ended = results.exclude(outcome=PENDING).values_list("case_key")
    runs = dict(ended.annotate(Count("run", distinct=True)))
    rank = Window(DenseRank(), partition_by="case_key", order_by=F("run").desc())
    ids = results.annotate(rank=rank).filter(rank__lte=RECENT_RUNS).values("pk")
    by_run: dict[str, dict[int, list[CaseOutcome]]] = defaultdict(lambda: defaultdict(list))
    recent = Result.objects.filter(pk__in=ids).order_by("-run", "pk")
    for key, result, run, outcome in recent.values_list("case_key", "pk", "run", "outcome"):
        by_run[key][run].append(CaseOutcome(result, run, outcome))
    return {
        key: History(runs.get(key, 0), [min(each, key=_rank) for each in by_run[key].values()])
        for key in keys
    }


def results_of_case(
    workspace: Workspace, key: str, version: Version | None = None
) -> QuerySet[Result]:
    """Newest first."""
    results = _results(workspace, version).filter(case_key=key).order_by("-pk")
    return results.select_related("run__version", "run__environment").defer(
        "run__end_users", "run__sealed_connections", "run__evaluator", "run__row_security"
    )


def _results(workspace: Workspace, version: Version | None) -> QuerySet[Result]:
    """What a stopped run never reached is left out."""
    running = workspace.runs.filter(status=Run.Status.RUNNING)
    results = workspace.results.filter(~Q(outcome=PENDING) | Q(run__in=running))
    return results.filter(run__version=version) if version else results


def _last_ids(workspace: Workspace, version: Version | None) -> Subquery:
    ended = Result.objects.exclude(outcome=PENDING)
    if version:
        own = ended.filter(run__in=version.runs.all()).order_by().values("case_key")
        return Subquery(own.annotate(last=Max("pk")).values("last"))
    # One index lookup for each case, where grouping would read every result there has been.
    prefix = Kind.CASE.named("")
    cases = Item.objects.filter(workspace=workspace, name__startswith=prefix)
    last = ended.filter(workspace=workspace, case_key=OuterRef("key")).order_by("-pk")
    keyed = cases.annotate(key=Substr("name", len(prefix) + 1))
    return Subquery(keyed.annotate(last=Subquery(last.values("pk")[:1])).values("last"))


def _rank(case: CaseOutcome) -> int:
    return PRECEDENCE.index(case.outcome)
