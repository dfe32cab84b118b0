"""Reads what is new since the last review."""

from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from assay.agents.base import Action
from assay.schemas.reviews import Bookmark, Read
from evals.models import Result, Run
from feedback.models import Feedback
from feedback.ratings.queries import inbox
from feedback.ratings.services import people_approve
from workspaces.drafts.context import Context, Kind
from workspaces.drafts.snapshots import batches, read_snapshot
from workspaces.models import Snapshot, Trace, Workspace

TRACES_READ = 2000  # The newest, of all the traffic and again of what was rated or graded badly.
BEGINNING = Bookmark(time=datetime(1970, 1, 1, tzinfo=UTC), trace=0)


@dataclass(frozen=True, kw_only=True)
class NewEvidence:
    since: Bookmark
    until: Bookmark
    read: Read
    results: list[Result]  # The latest of each of the draft's cases, for each end user.
    traffic: list[Trace]
    complaints: list[Trace]


def read_new_evidence(workspace: Workspace, draft: Context, since: Bookmark) -> NewEvidence:
    newest = workspace.traces.aggregate(last=Max("pk", default=0))["last"]
    until = Bookmark(time=timezone.now(), trace=max(newest, since.trace))
    ended = Q(ended_at__gt=since.time, ended_at__lte=until.time)
    results = workspace.results.filter(ended)
    traffic = chat_traces(workspace).filter(pk__gt=since.trace, pk__lte=until.trace)
    ratings = Feedback.objects.filter(
        trace__workspace=workspace, given_at__gt=since.time, given_at__lte=until.time
    )
    grades = workspace.gradings.filter(ended, passed__isnull=False)
    flagged = inbox(workspace).filter(
        Q(pk__in=ratings.values("trace"))
        | Q(pk__in=grades.values("trace"))
        | Q(pk__in=traffic.filter(action=Action.WITHHOLD).values("pk"))
    )
    flagged = flagged.select_related("version").defer("rows").prefetch_related("feedback")
    return NewEvidence(
        since=since,
        until=until,
        read=Read(
            results=results.count(),
            traces=traffic.count(),
            ratings=ratings.count(),
            grades=grades.count(),
        ),
        results=latest_results(results, draft),
        traffic=list(traffic[:TRACES_READ]),
        complaints=[trace for trace in flagged[:TRACES_READ] if not is_approved(trace)],
    )


def chat_traces(workspace: Workspace) -> QuerySet[Trace]:
    traces = workspace.traces.filter(source__in=Trace.CHAT_SOURCES)
    return traces.select_related("version").defer("rows").order_by("-pk")


def is_approved(trace: Trace) -> bool:
    """People outrank a grader, and staff the end user."""
    return people_approve(list(trace.feedback.all())) is True


def latest_results(results: QuerySet[Result], draft: Context) -> list[Result]:
    """Leaves out cases that have changed since, and files that try another context."""
    of_files = results.filter(run__trigger=Run.Trigger.FILE)
    snapshots = Snapshot.objects.filter(pk__in=of_files.values("run__snapshot"))
    others = [each for each in snapshots if not _teaches_the_same(each, draft)]
    own = results.exclude(run__trigger=Run.Trigger.FILE, run__snapshot__in=others).order_by()
    ids = own.values("case_key", "end_user").annotate(last=Max("pk")).values_list("last", flat=True)
    whole = Result.objects.select_related("case", "run__version")
    found = (result for batch in batches(sorted(ids)) for result in whole.filter(pk__in=batch))
    return [result for result in found if is_current(result, draft)]


def is_current(result: Result, draft: Context) -> bool:
    """Whether the draft still has the case, with the question and reference that were tested."""
    now, then = draft.items.get(Kind.CASE.named(result.case_key)), result.case.content
    tested = ("question", "kind", "sql", "alternatives", "text")
    return now is not None and all(now.get(name) == then.get(name) for name in tested)


def context_time(seen: Result | Trace) -> datetime:
    """The agent that gave this answer knew of no edit made after this time."""
    if isinstance(seen, Trace):
        return seen.version.saved_at if seen.version else seen.created_at
    return seen.run.version.saved_at if seen.run.version else seen.run.started_at


def _teaches_the_same(snapshot: Snapshot, draft: Context) -> bool:
    tested = read_snapshot(snapshot, leaving_out=[Kind.CASE, Kind.ANSWER])
    parts = ("prompt", "skills", "descriptions")
    return all(getattr(tested, part) == getattr(draft, part) for part in parts)
