"""Chat history: every question from the playground and from live traffic."""

from typing import Any

from assay.screens.base import WorkspaceScreen
from assay.screens.runs.parameters import search_in
from workspaces.chat.search import search_chats
from workspaces.models import Trace


class ChatHistory(WorkspaceScreen):
    title = "Chat history"
    nav = "chat_history"
    template = "screens/chat/history.html"

    def page(self) -> dict[str, Any]:
        search, source = search_in(self.request.GET), self.request.GET.get("source", "")
        source = source if source in Trace.CHAT_SOURCES else ""
        found = search_chats(self.workspace, search=search, source=source, by=self.user)
        # Only ids are sorted and skipped, since a trace with its steps and rows is large.
        page = self.paginate(found.values_list("pk", flat=True))
        traces = Trace.objects.filter(pk__in=list(page)).select_related("version")
        return {
            "search": search,
            "source": source,
            "sources": Trace.CHAT_SOURCES,
            "page": page,
            "traces": traces.defer("rows", "steps").order_by("-pk"),
        }
