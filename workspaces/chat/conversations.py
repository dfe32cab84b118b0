"""A conversation is the traces that share its id. Each is one question and its answer."""

from uuid import UUID

from django.db.models import QuerySet

from assay.agents.base import Turn
from assay.errors import NotFound
from workspaces.context.context import Context, Kind
from workspaces.models import Role, Trace, Workspace
from workspaces.people.access import Actor, require


def find_trace(workspace: Workspace, trace_id: int, *, by: Actor) -> Trace:
    require(by, Role.VIEWER, workspace, to="read its traces")
    trace = workspace.traces.select_related("version").filter(pk=trace_id).first()
    if trace is None:
        raise NotFound(f"The workspace '{workspace.name}' has no trace {trace_id}.")
    return trace


def traces_of(workspace: Workspace, conversation: UUID) -> QuerySet[Trace]:
    """In the order in which they were asked."""
    traces = workspace.traces.filter(conversation=conversation, source__in=Trace.CHAT_SOURCES)
    return traces.order_by("pk")


def turns_of(trace: Trace) -> list[Turn]:
    """What a follow-up is told of this exchange. Rows are left out: the query stands for them."""
    query = f"```sql\n{trace.sql}\n```" if trace.sql and trace.sql not in trace.text else ""
    reply = "\n\n".join(filter(None, [trace.text, query]))
    if not reply:
        return []
    return [Turn(role="user", content=trace.question), Turn(role="assistant", content=reply)]


def example_questions(context: Context) -> list[str]:
    """A follow-up is left out, since it cannot open a conversation."""
    cases = context.of_kind(Kind.CASE).values()
    openers = (case["question"] for case in cases if case.get("example") and "history" not in case)
    return list(dict.fromkeys(openers))
