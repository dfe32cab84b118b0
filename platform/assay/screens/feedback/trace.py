"""What people and graders say of one trace. The trace's page shows it, and posts here."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpResponseBase

from assay import limits
from assay.errors import InvalidInput
from assay.screens.base import WorkspaceScreen
from feedback.graders.grading import grade_trace
from feedback.graders.rubrics import active_graders
from feedback.models import Feedback
from feedback.ratings import Opinion, save_feedback
from workspaces.chat.conversations import find_trace
from workspaces.models import Role, Trace

GRADINGS_SHOWN = 20


@dataclass(frozen=True)
class Opinions:
    step: str
    staff: Feedback | None
    user: Feedback | None

    @property
    def anchor(self) -> str:
        """htmx puts an id in a selector unescaped, and a step can have any name."""
        return self.step.encode().hex()


def judgements_of(trace: Trace) -> dict[str, Any]:
    given = {(each.source, each.step): each for each in trace.feedback.all()}
    own_steps = list(dict.fromkeys(step["name"] for step in trace.steps))
    names = dict.fromkeys([Feedback.WHOLE_TRACE, *own_steps, *(step for _, step in given)])
    whole, *steps = (
        Opinions(n, given.get((Feedback.Source.ADMIN, n)), given.get((Feedback.Source.USER, n)))
        for n in names
    )
    gradings = list(trace.gradings.select_related("rubric__grader", "job")[:GRADINGS_SHOWN])
    return {
        "whole_opinions": whole,
        "step_opinions": steps,
        "has_step_opinions": any(each.staff or each.user for each in steps),
        "step_names": own_steps,
        "gradings": gradings,
        "is_grading": any(grading.status == "pending" for grading in gradings),
        "graders": active_graders(trace.workspace),
        "longest_note": limits.NOTE_CHARACTERS,
    }


class TraceFeedback(WorkspaceScreen):
    title = "Feedback"
    nav = "chat_history"
    template = "screens/feedback/alone.html"
    fragment = "screens/feedback/opinions.html"
    role_to_post = Role.VIEWER

    def check_access(self) -> None:
        super().check_access()
        self.trace = find_trace(self.workspace, self.kwargs["trace"], by=self.user)

    def page(self) -> dict[str, Any]:
        return {"trace": self.trace, **judgements_of(self.trace)}

    def on_submit(self) -> HttpResponseBase | None:
        posted = self.request.POST
        opinion = Opinion(posted.get("rating") or None, posted.get("note", "").strip())
        opinions = {posted.get("step", Feedback.WHOLE_TRACE): opinion}
        save_feedback(self.trace, opinions, source=Feedback.Source.ADMIN, by=self.user)
        return None if self.is_htmx else self.go(self.url("trace", self.trace.pk))


class TraceGrades(TraceFeedback):
    fragment = "screens/feedback/grades.html"
    role_to_post = Role.EDITOR

    def on_submit(self) -> HttpResponseBase | None:
        chosen = self.request.POST.get("grader")
        grader = next((g for g in active_graders(self.workspace) if str(g.pk) == chosen), None)
        step = self.request.POST.get("step", "")
        if not grade_trace(self.trace, step=step, grader=grader, by=self.user):
            raise InvalidInput("There is no grader, or nothing here that may be sent to its model.")
        return None if self.is_htmx else self.go(self.url("trace", self.trace.pk))
