"""API routes that record, list and erase traces."""

from typing import Literal
from uuid import UUID

from django.db.models import QuerySet
from django.urls import path
from pydantic import AwareDatetime, Field

from assay.core import limits
from assay.schemas import traces as wire
from assay.schemas.base import Page
from assay.web.api.endpoint import WorkspaceEndpoint, one, operation
from assay.web.api.pagination import Paging, matching
from workspaces.models import Role, Trace, Workspace
from workspaces.traces.queries import search_chats
from workspaces.traces.store import record_traces

_AS_STORED = (
    *("source", "conversation", "question", "sql", "text", "chart", "model", "build"),
    *("input_tokens", "output_tokens", "cost_usd", "seconds", "is_sample", "created_at"),
)


def _summary(trace: Trace) -> wire.TraceSummary:
    return wire.TraceSummary(
        **{name: getattr(trace, name) for name in _AS_STORED},
        **{n: getattr(trace, n) or None for n in ("environment", "tenant", "action", "error")},
        task_id=trace.pk,
        agent_id=trace.workspace.uuid,
        version=trace.version and trace.version.number,
        user=trace.end_user or None,
    )


def page_of_traces(traces: QuerySet[Trace], paging: Paging) -> Page[wire.TraceSummary]:
    light = traces.select_related("version").defer("steps", "rows", "history")
    return paging.newest_first(light, _summary)


class TraceFilter(Paging):
    source: Literal["test", "playground", "live", "grader"] | None = Field(
        default=None, description="By default, live and playground."
    )
    search: str | None = Field(default=None, description="Words to find, as in Chat history.")
    conversation: UUID | None = None
    environment: str | None = None
    version: int | None = None
    user: str | None = None
    tenant: str | None = None
    since: AwareDatetime | None = None


class TracesRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: TraceFilter) -> Page[wire.TraceSummary]:
        """List traces, newest first."""
        traces = matching(
            self.workspace.traces.all(),
            source__in=[query.source] if query.source else Trace.CHAT_SOURCES,
            conversation=query.conversation,
            environment=query.environment,
            version__number=query.version,
            end_user=query.user,
            tenant=query.tenant,
            created_at__gte=query.since,
        )
        if query.search:
            traces &= search_chats(self.workspace, search=query.search, by=self.by)
        return page_of_traces(traces, query)

    @operation(
        Role.EDITOR, status=201, for_hosts=True, starts_work=True, most_bytes=limits.REQUEST_BYTES
    )
    def post(self, body: wire.NewTraces) -> wire.Recorded:
        """Record traces from an agent that runs elsewhere: all of them, or none."""
        traces = record_traces(self.workspace, body.traces, by=self.by)
        return wire.Recorded(task_ids=[trace.pk for trace in traces])


class TraceEndpoint(WorkspaceEndpoint):
    """A route under one trace, whose id is enough to find it."""

    def find_workspace(self) -> Workspace:
        traces = Trace.objects.filter(workspace__in=self.workspaces, pk=self.kwargs["task_id"])
        if self.is_host:
            traces = traces.filter(source=Trace.Source.LIVE)
        self.trace = one(traces, f"trace {self.kwargs['task_id']}")
        return self.trace.workspace


class TraceRoute(TraceEndpoint):
    @operation()
    def get(self) -> wire.Trace:
        """Read a trace, with its steps."""
        trace = self.trace
        return wire.Trace(
            **dict(_summary(trace)), history=trace.history, steps=trace.steps, data=trace.rows
        )


TAG = "Traces"
urlpatterns = [
    path("workspaces/<str:workspace>/traces/", TracesRoute.as_view()),
    path("traces/<int:task_id>/", TraceRoute.as_view()),
]
