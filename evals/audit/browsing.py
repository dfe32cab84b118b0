"""An audit's findings as screens show them: by kind, and case by case."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Count, Min

from assay.cases import Case
from evals.audit.findings import finished_audits, tested_digest
from evals.audit.values import FlawKind
from evals.models import Flaw
from workspaces.context.context import Kind
from workspaces.context.draft import read_draft_items
from workspaces.models import Job, Workspace


class FlawedCase(NamedTuple):
    key: str
    question: str
    since: str  # "edited" or "removed", where the draft has moved on.
    flaws: list[Flaw]


def cases_by_kind(job: Job) -> dict[FlawKind, int]:
    counts = dict(job.flaws.order_by().values_list("kind").annotate(Count("key", distinct=True)))
    return {kind: counts[kind] for kind in FlawKind if kind in counts}


def flawed_keys(job: Job, kind: FlawKind | None) -> list[str]:
    """In the order of each case's gravest finding."""
    flaws = job.flaws.filter(kind=kind) if kind else job.flaws.all()
    return [key for key, _ in flaws.values_list("key").annotate(at=Min("pk")).order_by("at")]


def flawed_cases(job: Job, keys: Sequence[str], kind: FlawKind | None) -> list[FlawedCase]:
    flaws = defaultdict(list)
    for flaw in job.flaws.filter(key__in=keys, kind__in=[kind] if kind else list(FlawKind)):
        flaws[flaw.key].append(flaw)
    draft = read_draft_items(job.workspace, [Kind.CASE.named(key) for key in keys]).cases
    return [
        FlawedCase(key, own[0].question, _since(own[0], draft.get(key)), own)
        for key in keys
        if (own := flaws[key])
    ]


def flaws_of_case(workspace: Workspace, case: Case) -> list[Flaw]:
    """What the latest audit found, if it saw the case as it is here."""
    latest = finished_audits(workspace).values("pk")[:1]
    flaws = Flaw.objects.filter(job__in=latest, key=case.key, case_digest=tested_digest(case))
    return list(flaws.select_related("job").defer("job__result"))


def _since(flaw: Flaw, now: Case | None) -> str:
    if now is None:
        return "removed"
    return "" if tested_digest(now) == flaw.case_digest else "edited"
