"""Finds what was asked in the playground and in live traffic."""

from django.db.models import Q, QuerySet

from workspaces.models import Role, Trace, Workspace
from workspaces.people.access import Actor, require

SEARCHED = ("question", "text", "sql", "end_user", "tenant", "asked_by", "error")
MOST_WORDS = 10


def search_chats(
    workspace: Workspace, *, search: str = "", source: str = "", by: Actor
) -> QuerySet[Trace]:
    """Newest first. Each word must occur somewhere in the trace's question, answer or people."""
    require(by, Role.VIEWER, workspace, to="read its chats")
    sources = [each for each in Trace.CHAT_SOURCES if source in ("", each)]
    traces = workspace.traces.filter(source__in=sources)
    for word in search.split(maxsplit=MOST_WORDS):
        anywhere = Q()
        for field in SEARCHED:
            anywhere |= Q(**{f"{field}__icontains": word})
        traces = traces.filter(anywhere)
    return traces.order_by("-pk")
