"""The API's shapes for ratings of traces."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from assay.core import limits
from assay.schemas.base import Label, Reply, Request

FeedbackSource = Literal["admin", "user"]


class StepFeedback(Request):
    rating: bool | int | str | None = Field(
        default=None,
        description="Good or bad, true or false, a quality tier, or 1 to 5. "
        "Null keeps an earlier rating if it comes with a note, and otherwise removes it.",
    )
    feedback: str | None = Field(
        default=None, max_length=limits.NOTE_CHARACTERS, description="Null keeps an earlier note."
    )


class ExecutionFeedbackData(Request):
    feedback: dict[Label, StepFeedback] = Field(
        default={}, max_length=limits.STEPS_IN_A_TRACE, description="By the step's name."
    )
    overall: StepFeedback | None = Field(default=None, description="On the whole answer.")


class GivenFeedback(Reply):
    source: FeedbackSource
    given_by: str
    given_at: datetime
    step: str = Field(description="Empty for the whole answer.")
    rating: bool | int | str | None
    feedback: str | None


class SourceFeedback(Reply):
    passed: bool | None = Field(
        description="Each person's overall rating counts, or else theirs of the steps. "
        "One bad rating decides."
    )
    data: ExecutionFeedbackData = Field(description="For each step, the rating that decides it.")
    given: list[GivenFeedback] = Field(default=[], description="What each person said.")


class ExecutionFeedback(Reply):
    task_id: int
    question: str
    created_at: datetime
    admin_feedback: ExecutionFeedbackData | None
    user_feedback: ExecutionFeedbackData | None
    given: list[GivenFeedback] = Field(default=[], description="What each person said.")
