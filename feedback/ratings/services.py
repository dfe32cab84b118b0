"""Thumbs and notes on a trace and its steps. Each person has their own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from assay.core.errors import InvalidInput
from feedback.models import Feedback
from workspaces.accounts.access import Actor, require
from workspaces.hooks import try_hook
from workspaces.models import Role, Trace, Workspace
from workspaces.traces.queries import refuse_a_grading

Rating = bool | int | str | None
_MEANINGS: dict[str, bool | None] = {
    **dict.fromkeys(["good", "up", "thumbs-up", "positive", "pass", "passed", "correct"], True),
    **dict.fromkeys(["true", "high", "very-high", "excellent", "4", "5"], True),
    **dict.fromkeys(["bad", "down", "thumbs-down", "negative", "fail", "failed"], False),
    **dict.fromkeys(["incorrect", "wrong", "false", "low", "very-low", "poor"], False),
    **dict.fromkeys(["-1", "0", "1", "2"], False),
    **dict.fromkeys(["medium", "neutral", "3", "none", ""], None),
}


@dataclass(frozen=True)
class Opinion:
    rating: Rating = None
    note: str | None = None  # None keeps the note that there is.
    keeps_rating: bool = False


def meaning_of(rating: Rating) -> bool | None:
    word = str(rating).strip().lower().replace("_", "-").replace(" ", "-")
    if word not in _MEANINGS:
        raise InvalidInput(
            f"The rating '{rating}' is not known. Give good or bad, true or false, "
            "a tier from very-low to very-high, or 1 to 5 stars."
        )
    return _MEANINGS[word]


@transaction.atomic
def save_feedback(trace: Trace, opinions: Mapping[str, Opinion], *, source: str, by: Actor) -> None:
    """Sets this person's opinion of the steps named, and no others. An empty one removes."""
    require(by, Role.VIEWER, trace.workspace, to="give feedback")
    refuse_a_grading(trace)
    # Two clicks at once would otherwise both try to insert.
    Trace.objects.select_for_update(no_key=True).only("pk").get(pk=trace.pk)
    own: dict[str, Any] = {"given_by": by.username} if source == Feedback.Source.ADMIN else {}
    for step, opinion in opinions.items():
        if len(step) > 200:
            raise InvalidInput("A step's name has at most 200 characters.")
        feedback = trace.feedback.get_or_create(source=source, step=step, **own)[0]
        if not opinion.keeps_rating:
            feedback.rating, feedback.is_good = opinion.rating, meaning_of(opinion.rating)
        feedback.note = feedback.note if opinion.note is None else opinion.note
        feedback.given_by, feedback.given_at = by.username, timezone.now()
        if feedback.rating is None and not feedback.note:
            feedback.delete()
        else:
            feedback.save()
            if feedback.is_good is False:
                transaction.on_commit(lambda: try_hook("bad_feedback_given", trace.workspace))


def people_approve(feedback: list[Feedback]) -> bool | None:
    """One verdict from a trace's feedback.

    Staff outrank the end user, and a person's rating of the whole outranks theirs of its steps.
    Of those that are left, one bad rating decides.
    """
    for source in (Feedback.Source.ADMIN, Feedback.Source.USER):
        rated = [each for each in feedback if each.source == source and each.is_good is not None]
        rated_whole = {_person(each) for each in rated if not each.step}
        counted = [each for each in rated if not each.step or _person(each) not in rated_whole]
        if counted:
            return all(each.is_good for each in counted)
    return None


def _person(feedback: Feedback) -> str:
    return feedback.given_by if feedback.source == Feedback.Source.ADMIN else ""


def rated_traces(workspace: Workspace) -> QuerySet[Trace]:
    rated = Feedback.objects.filter(trace__workspace=workspace).values("trace")
    return workspace.traces.filter(pk__in=rated).prefetch_related("feedback").order_by("-pk")
