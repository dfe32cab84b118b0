"""The inbox, the quality of live answers, and the ratings and grades on a trace's page."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpResponseBase

from assay.core import limits
from assay.core.errors import InvalidInput
from assay.web.forms import number_in
from assay.web.screen import WorkspaceScreen
from feedback.graders.services import active_graders
from feedback.graders.tasks import grade_trace
from feedback.models import Feedback
from feedback.ratings.queries import (
    Quality,
    dismiss,
    inbox,
    quality_by_day,
    quality_by_version,
    with_complaints,
)
from feedback.ratings.services import Opinion, save_feedback
from workspaces.accounts.access import Actor
from workspaces.models import Role, Trace
from workspaces.traces.queries import find_trace

PERIODS = (7, 30, 90)
SERIES = {"Passed by the grader": "pass_share", "Approved by people": "approval_share"}
GRADINGS_SHOWN = 20


class Inbox(WorkspaceScreen):
    title = "Feedback"
    nav = "inbox"
    template = "feedback/ratings/inbox.html"

    def page(self) -> dict[str, Any]:
        page = self.paginate(inbox(self.workspace).values_list("pk", flat=True))
        traces = Trace.objects.filter(pk__in=list(page)).order_by("-pk")
        return {"page": page, "traces": with_complaints(self.workspace, traces)}

    def on_dismiss(self) -> HttpResponseBase:
        chosen = number_in(self.request.POST, "trace") or 0
        dismiss(find_trace(self.workspace, chosen, by=self.user), by=self.user)
        return self.go(self.request.get_full_path())


class QualityScreen(WorkspaceScreen):
    title = "Feedback"
    nav = "quality"
    template = "feedback/ratings/quality.html"

    def page(self) -> dict[str, Any]:
        days = next((each for each in PERIODS if str(each) == self.request.GET.get("days")), 30)
        by_day = quality_by_day(self.workspace, days=days)
        return {
            "periods": PERIODS,
            "days": days,
            "chart": _chart(by_day),
            "by_day": by_day[::-1],
            "by_version": quality_by_version(self.workspace, days=days)[::-1],
            "has_samples": self.workspace.traces.filter(source="live", is_sample=True).exists(),
        }


def _chart(days: list[Quality]) -> dict[str, Any] | None:
    series = [
        {"name": name, "points": [_point(day, getattr(day, share)) for day in days]}
        for name, share in SERIES.items()
        if any(getattr(day, share) is not None for day in days)
    ]
    return {"type": "line", "x": "", "y": "%", "highest": 100, "series": series} if series else None


def _point(day: Quality, share: float | None) -> dict[str, Any]:
    return {"x": day.group.isoformat(), "y": None if share is None else round(100 * share, 1)}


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
    template = "feedback/ratings/alone.html"
    fragment = "feedback/ratings/opinions.html"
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
    fragment = "feedback/ratings/grades.html"
    role_to_post = Role.EDITOR

    def on_submit(self) -> HttpResponseBase | None:
        chosen = self.request.POST.get("grader")
        grader = next((g for g in active_graders(self.workspace) if str(g.pk) == chosen), None)
        step = self.request.POST.get("step", "")
        if not grade_trace(self.trace, step=step, grader=grader, by=self.user):
            raise InvalidInput("There is no grader, or nothing here that may be sent to its model.")
        return None if self.is_htmx else self.go(self.url("trace", self.trace.pk))
