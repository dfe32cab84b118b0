"""The playground, the chat history, and the page of one trace."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

from django import forms
from django.http import Http404, HttpResponseBase, JsonResponse, StreamingHttpResponse

from assay.agents.steps import shortened
from assay.core.errors import AssayError, InvalidInput
from assay.core.formatting import duration
from assay.web.forms import AsUser, LongText, search_in
from assay.web.screen import WorkspaceScreen
from feedback.ratings.views import judgements_of
from workspaces.drafts.context import Kind
from workspaces.models import Role, Trace, Workspace
from workspaces.traces.chat_request import ChatRequest, rows_problem
from workspaces.traces.queries import example_questions, find_trace, search_chats, traces_of
from workspaces.traces.services import Message, ask_draft, ask_version

SHOWN_EXCHANGES = 20
SHOWN_EXAMPLES = 8
GLIMPSE_CHARACTERS = 200
NEIGHBOURS = 25  # Of a long conversation, this many questions are listed on each side.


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
    template = "workspaces/traces/playground.html"
    fragment = "workspaces/traces/parts/chat.html"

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
        return self.go(self.url("conversation", self._chat_request().answer().conversation))

    def on_stream(self) -> HttpResponseBase:
        """A line of JSON for each step, then one that says where the conversation is."""
        try:
            chat = self._chat_request()
        except AssayError as error:
            return JsonResponse({"refusal": error.message})
        lines = (f"{json.dumps(event)}\n" for event in self._events(chat))
        headers = {"X-Accel-Buffering": "no"}  # Or a proxy holds the steps back.
        return StreamingHttpResponse(lines, content_type="application/x-ndjson", headers=headers)

    def _chat_request(self) -> ChatRequest:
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

    def _events(self, chat: ChatRequest) -> Iterator[dict[str, Any]]:
        with closing(chat.stream()) as events:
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


class ChatHistory(WorkspaceScreen):
    title = "Chat history"
    nav = "chat_history"
    template = "workspaces/traces/history.html"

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


class TraceScreen(WorkspaceScreen):
    nav = "chat_history"
    template = "workspaces/traces/trace.html"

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
