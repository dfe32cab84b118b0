"""Chat with the draft or a version, as any end user."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

from django import forms
from django.http import Http404, HttpResponseBase, JsonResponse, StreamingHttpResponse

from assay.agents.trace import shortened
from assay.errors import AssayError, InvalidInput
from assay.screens.base import WorkspaceScreen
from assay.screens.cases.forms import AsUser
from assay.screens.forms import LongText
from assay.wording import duration
from workspaces.chat.asking import Message, ask_draft, ask_version
from workspaces.chat.conversations import example_questions, traces_of
from workspaces.chat.inquiry import Inquiry, rows_problem
from workspaces.context.context import Kind
from workspaces.models import Role, Trace, Workspace

SHOWN_EXCHANGES = 20
SHOWN_EXAMPLES = 8
GLIMPSE_CHARACTERS = 200


class AskForm(forms.Form):
    question = LongText(rows=2, required=False)

    def __init__(self, *posted: Any, workspace: Workspace) -> None:
        super().__init__(*posted)
        self.fields["as_user"] = AsUser(workspace, "Ask as")
        self.fields["question"].widget.attrs["autofocus"] = True


class Playground(WorkspaceScreen):
    title = "Playground"
    nav = "playground"
    role_to_see = Role.EDITOR
    template = "screens/chat/playground.html"
    fragment = "screens/chat/parts/chat.html"

    @cached_property
    def traces(self) -> list[Trace]:
        """The end of the conversation, oldest first."""
        if "conversation" not in self.kwargs:
            return []
        traces = traces_of(self.workspace, self.kwargs["conversation"]).select_related("version")
        latest = list(traces.filter(source=Trace.Source.PLAYGROUND).reverse()[:SHOWN_EXCHANGES])
        if not latest:
            raise Http404
        return latest[::-1]

    @property
    def ask_form(self) -> AskForm:
        return self.form(AskForm, "submit", "stream", workspace=self.workspace)

    def page(self) -> dict[str, Any]:
        traces = self.traces
        page = {
            "form": self.ask_form,
            "exchanges": [(trace, rows_problem(trace)) for trace in traces],
            "first": traces[0] if traces else None,
        }
        if traces:
            return page
        examples = example_questions(self.read_context(leaving_out=(Kind.ANSWER,)))
        return {**page, "examples": examples[:SHOWN_EXAMPLES]}

    def on_submit(self) -> HttpResponseBase:
        return self.go(self.url("conversation", self._inquiry().answer().conversation))

    def on_stream(self) -> HttpResponseBase:
        """A line of JSON for each step, then one that says where the conversation is."""
        try:
            inquiry = self._inquiry()
        except AssayError as error:
            return JsonResponse({"refusal": error.message})
        lines = (f"{json.dumps(event)}\n" for event in self._events(inquiry))
        headers = {"X-Accel-Buffering": "no"}  # Or a proxy holds the steps back.
        return StreamingHttpResponse(lines, content_type="application/x-ndjson", headers=headers)

    def _inquiry(self) -> Inquiry:
        form = self.ask_form
        if not form.is_valid():
            raise InvalidInput(" ".join(str(e[0]) for e in form.errors.values()))
        message = Message(
            question=self.request.POST.get("example") or form.cleaned_data["question"],
            as_user=self.traces[0].end_user if self.traces else form.cleaned_data["as_user"],
            conversation=self.kwargs.get("conversation"),
        )
        if self.version:
            return ask_version(self.version, message, by=self.user)
        return ask_draft(self.workspace, message, by=self.user)

    def _events(self, inquiry: Inquiry) -> Iterator[dict[str, Any]]:
        with closing(inquiry.stream()) as events:
            for event in events:
                if isinstance(event, Trace):
                    yield {"address": self.url("conversation", event.conversation)}
                else:
                    glimpse = event.error or event.output or event.input
                    yield {
                        "step": event.name,
                        "glimpse": shortened(glimpse, GLIMPSE_CHARACTERS),
                        "failed": bool(event.error),
                        "took": duration(event.seconds),
                    }
