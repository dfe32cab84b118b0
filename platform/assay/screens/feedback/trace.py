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
from workspaces.people.access import Actor

GRADINGS_SHOWN = 20


@dataclass(frozen=True)
class Opinions:
    step: str
    own: Feedback | None
    others: list[Feedback]

    @property
    def anchor(self) -> str:
        """htmx puts an id in a selector unescaped, and a step can have any name."""
        return self.step.encode().hex()


def _opinions(step: str, given: list[Feedback], reader: Actor) -> Opinions:
    of_step = [each for each in given if each.step == step]
    staff = {each.given_by: each for each in of_step if each.source == Feedback.Source.ADMIN}
    own = staff.get(reader.username)
    return Opinions(step, own, [each for each in of_step if each != own])


def judgements_of(trace: Trace, reader: Actor) -> dict[str, Any]:
    given = list(trace.feedback.all())
    own_steps = list(dict.fromkeys(step["name"] for step in trace.steps))
    names = dict.fromkeys([Feedback.WHOLE_TRACE, *own_steps, *(each.step for each in given)])
    whole, *steps = (_opinions(name, given, reader) for name in names)
    gradings = list(trace.gradings.select_related("rubric__grader", "job")[:GRADINGS_SHOWN])
    return {
        "whole_opinions": whole,
        "step_opinions": steps,
        "has_step_opinions": any(each.own or each.others for each in steps),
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
        return {"trace": self.trace, **judgements_of(self.trace, self.user)}

    def on_submit(self) -> HttpResponseBase | None:
        posted = self.request.POST
        note = posted["note"].strip() if "note" in posted else None
        opinion = Opinion(posted.get("rating") or None, note, keeps_rating="rating" not in posted)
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
