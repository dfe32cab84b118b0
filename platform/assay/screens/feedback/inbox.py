"""The traces that someone should look at."""

from typing import Any

from django.http import HttpResponseBase

from assay.screens.base import WorkspaceScreen
from assay.screens.runs.parameters import number_in
from feedback.inbox import dismiss, inbox, with_complaints
from workspaces.chat.conversations import find_trace
from workspaces.models import Trace


class Inbox(WorkspaceScreen):
    title = "Feedback"
    nav = "inbox"
    template = "screens/feedback/inbox.html"

    def page(self) -> dict[str, Any]:
        page = self.paginate(inbox(self.workspace).values_list("pk", flat=True))
        traces = Trace.objects.filter(pk__in=list(page)).order_by("-pk")
        return {"page": page, "traces": with_complaints(self.workspace, traces)}

    def on_dismiss(self) -> HttpResponseBase:
        chosen = number_in(self.request.POST, "trace") or 0
        dismiss(find_trace(self.workspace, chosen, by=self.user), by=self.user)
        return self.go(self.request.get_full_path())
