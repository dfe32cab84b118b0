"""The traces that someone should look at: rated badly, graded badly, or withheld."""

from django.db.models import F, Prefetch, Q, QuerySet
from django.utils import timezone

from assay.agents.base import Action
from feedback.models import Dismissal, Feedback, Grader, Grading
from workspaces.models import Role, Trace, Workspace
from workspaces.people.access import Actor, require


def inbox(workspace: Workspace) -> QuerySet[Trace]:
    never_dismissed = Q(trace__dismissal__isnull=True)
    dismissed_at = F("trace__dismissal__dismissed_at")
    rated = Feedback.objects.filter(
        never_dismissed | Q(given_at__gt=dismissed_at), trace__workspace=workspace, is_good=False
    )
    graded = alarming_gradings(workspace).filter(never_dismissed | Q(ended_at__gt=dismissed_at))
    withheld = workspace.traces.filter(
        source=Trace.Source.LIVE, action=Action.WITHHOLD, dismissal__isnull=True
    )
    ids = (rated.values("trace"), graded.values("trace"), withheld.values("pk"))
    # One list, since with OR the database looks for every trace in three.
    flagged = ids[0].order_by().union(ids[1].order_by(), ids[2].order_by())
    return workspace.traces.filter(pk__in=flagged).order_by("-pk")


def alarming_gradings(workspace: Workspace) -> QuerySet[Grading]:
    """A proposed grader is on trial, so its grades raise no alarm."""
    counts = Q(rubric__isnull=True) | Q(rubric__grader__state=Grader.State.PRIMARY)
    return Grading.objects.filter(counts, workspace=workspace, passed=False)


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
