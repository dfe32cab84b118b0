"""The traces that someone should look at."""

from typing import Any

from django.db.models import Prefetch
from django.http import HttpResponseBase

from assay.screens.base import WorkspaceScreen
from assay.screens.runs.parameters import number_in
from feedback.inbox import alarming_gradings, dismiss, inbox
from feedback.models import Feedback
from workspaces.chat.conversations import find_trace
from workspaces.models import Trace


class Inbox(WorkspaceScreen):
    title = "Feedback"
    nav = "inbox"
    template = "screens/feedback/inbox.html"

    def page(self) -> dict[str, Any]:
        page = self.paginate(inbox(self.workspace).values_list("pk", flat=True))
        traces = Trace.objects.filter(pk__in=list(page)).defer("rows", "steps", "history")
        bad_grades = alarming_gradings(self.workspace).select_related("rubric__grader")
        return {
            "page": page,
            "traces": traces.order_by("-pk").prefetch_related(
                Prefetch("feedback", Feedback.objects.filter(is_good=False), "complaints"),
                Prefetch("gradings", bad_grades, "bad_grades"),
            ),
        }

    def on_dismiss(self) -> HttpResponseBase:
        chosen = number_in(self.request.POST, "trace") or 0
        dismiss(find_trace(self.workspace, chosen, by=self.user), by=self.user)
        return self.go(self.request.get_full_path())
