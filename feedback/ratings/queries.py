"""The inbox of traces that someone should look at, and the quality of live answers over time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from django.db.models import Count, Exists, F, OuterRef, Prefetch, Q, QuerySet, Subquery
from django.db.models.functions import TruncDate
from django.utils import timezone

from assay.agents.base import Action, question_identity
from feedback.models import Dismissal, Feedback, Grader, Grading
from workspaces.accounts.access import Actor, require
from workspaces.models import Role, Trace, Workspace


def inbox(workspace: Workspace) -> QuerySet[Trace]:
    """Answers with a bad rating or grade, or withheld, that nothing since has dealt with."""
    never_dismissed = Q(trace__dismissal__isnull=True)
    dismissed_at = F("trace__dismissal__dismissed_at")
    # Given a plain filter by workspace, here or at the end, SQLite reads all of its traces.
    is_ours = Exists(workspace.traces.filter(pk=OuterRef("trace")))
    rated = _counted_ratings().filter(
        never_dismissed | Q(given_at__gt=dismissed_at), is_ours, is_good=False
    )
    by_staff = _counted_ratings().filter(trace=OuterRef("trace"), source=Feedback.Source.ADMIN)
    rated = rated.filter(Q(source=Feedback.Source.ADMIN) | ~Exists(by_staff))

    # An end user may not know a wrong figure, so their approval does not silence a later grade.
    approvals = Feedback.objects.filter(step=Feedback.WHOLE_TRACE, is_good=True)
    of_staff = Q(source=Feedback.Source.ADMIN)
    overruling = approvals.filter(of_staff | Q(given_at__gt=OuterRef("ended_at")))
    graded = alarming_gradings(workspace).filter(
        never_dismissed | Q(ended_at__gt=dismissed_at),
        ~Exists(overruling.filter(trace=OuterRef("trace"))),
    )
    withheld = workspace.traces.filter(
        ~Exists(approvals.filter(of_staff, trace=OuterRef("pk"))),
        source=Trace.Source.LIVE,
        action=Action.WITHHOLD,
        dismissal__isnull=True,
    )
    ids = (rated.values("trace"), graded.values("trace"), withheld.values("pk"))
    # One list, since with OR the database looks for every trace in three.
    flagged = ids[0].order_by().union(ids[1].order_by(), ids[2].order_by())
    return Trace.objects.filter(pk__in=flagged).order_by("-pk")


def alarming_gradings(workspace: Workspace) -> QuerySet[Grading]:
    """The failures, by a validator or the primary grader of the time, that no pass has replaced."""
    counted = Grading.objects.filter(is_trial=False)
    same = {name: OuterRef(name) for name in ("trace", "step", "validator_name")}
    passed_since = counted.filter(**same, pk__gt=OuterRef("pk"), passed=True)
    return counted.filter(~Exists(passed_since), workspace=workspace, passed=False)


@cache  # It takes longer to build than to run, and each use makes a copy.
def _counted_ratings() -> QuerySet[Feedback]:
    """As `people_approve` has it, a person's rating of the whole outranks theirs of its steps."""
    ratings = Feedback.objects.filter(is_good__isnull=False)
    same_persons_whole = ratings.filter(
        Q(source=Feedback.Source.USER) | Q(given_by=OuterRef("given_by")),
        trace=OuterRef("trace"),
        source=OuterRef("source"),
        step=Feedback.WHOLE_TRACE,
    )
    return ratings.filter(Q(step=Feedback.WHOLE_TRACE) | ~Exists(same_persons_whole))


def with_complaints(workspace: Workspace, traces: QuerySet[Trace]) -> QuerySet[Trace]:
    """Gives each trace its `complaints` and `bad_grades`."""
    bad_grades = alarming_gradings(workspace).select_related("rubric__grader")
    return traces.defer("rows", "steps", "history").prefetch_related(
        Prefetch("feedback", Feedback.objects.filter(is_good=False), "complaints"),
        Prefetch("gradings", bad_grades, "bad_grades"),
    )


def dismiss(trace: Trace, *, by: Actor) -> None:
    require(by, Role.EDITOR, trace.workspace, to="clear the inbox")
    Dismissal.objects.update_or_create(
        trace=trace, defaults={"dismissed_by": by.username, "dismissed_at": timezone.now()}
    )


def dismiss_questions(workspace: Workspace, questions: Iterable[str], *, by: Actor) -> None:
    """Clears the answers to questions that now have a case."""
    if covered := set(map(question_identity, questions)):
        for trace in inbox(workspace).only("workspace", "question", "history"):
            if not trace.history and question_identity(trace.question) in covered:
                dismiss(trace, by=by)


@dataclass(frozen=True, kw_only=True)
class Quality:
    group: Any  # A date, or a version's number, or None for traces of no version.
    traces: int
    graded: int
    graded_well: int
    rated: int
    rated_badly: int

    @property
    def pass_share(self) -> float | None:
        return self.graded_well / self.graded if self.graded else None

    @property
    def approval_share(self) -> float | None:
        return 1 - self.rated_badly / self.rated if self.rated else None


def quality_by_day(workspace: Workspace, *, days: int = 30) -> list[Quality]:
    return _quality(workspace, TruncDate("created_at"), days)


def quality_by_version(workspace: Workspace, *, days: int = 30) -> list[Quality]:
    return _quality(workspace, F("version__number"), days)


def _quality(workspace: Workspace, group: Any, days: int) -> list[Quality]:
    """A trace counts once, by its latest grade from a grader that is or was primary."""
    counts = Q(rubric__grader__state=Grader.State.PRIMARY) | Q(rubric__grader__was_primary=True)
    grades = Grading.objects.filter(counts, trace=OuterRef("pk"), step="", passed__isnull=False)
    ratings = Feedback.objects.filter(trace=OuterRef("pk"), is_good__isnull=False)
    # As people_approve decides: staff ("admin") first, and a bad rating before a good one.
    verdicts = _counted_ratings().filter(trace=OuterRef("pk")).order_by("source", "is_good")
    since = timezone.now() - timedelta(days=days)
    traces = workspace.traces.filter(source=Trace.Source.LIVE, created_at__gte=since)
    rows = (
        traces.alias(grade=Subquery(grades.values("passed")[:1]))
        .alias(approved=Subquery(verdicts.values("is_good")[:1]))
        .values(group=group)
        .annotate(
            traces=Count("pk"),
            graded=Count("pk", filter=Exists(grades)),
            graded_well=Count("pk", filter=Q(grade=True)),
            rated=Count("pk", filter=Exists(ratings)),
            rated_badly=Count("pk", filter=Q(approved=False)),
        )
        .order_by(F("group").asc(nulls_first=True))
    )
    return [Quality(**row) for row in rows]
