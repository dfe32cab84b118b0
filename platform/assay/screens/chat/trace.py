"""One trace: the question, the answer, and each step between them."""

from functools import cached_property
from typing import Any

from assay.screens.base import WorkspaceScreen
from assay.screens.feedback.trace import judgements_of
from workspaces.chat.conversations import find_trace, traces_of
from workspaces.chat.inquiry import rows_problem
from workspaces.models import Trace

NEIGHBOURS = 25  # Of a long conversation, this many questions are listed on each side.


class TraceScreen(WorkspaceScreen):
    nav = "chat_history"
    template = "screens/chat/trace.html"

    @cached_property
    def trace(self) -> Trace:
        return find_trace(self.workspace, self.kwargs["trace"], by=self.user)

    def page(self) -> dict[str, Any]:
        trace = self.trace
        asked = traces_of(self.workspace, trace.conversation).values("pk", "question")
        before = list(asked.filter(pk__lte=trace.pk).reverse()[: NEIGHBOURS + 1])[::-1]
        return {
            "title": f"Trace {trace.pk}",
            "trace": trace,
            "problem": rows_problem(trace),
            "conversation": [*before, *asked.filter(pk__gt=trace.pk)[:NEIGHBOURS]],
            "result_id": trace.attempts.order_by("pk").values_list("result", flat=True).first(),
            **judgements_of(trace, self.user),
        }
