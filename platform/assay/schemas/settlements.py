"""Settling a result that needs review, or accepting one that failed."""

from typing import Literal

from pydantic import Field

from assay.schemas.base import Reply, Request
from assay.schemas.runs import Result, RunSummary


class Decision(Request):
    decision: Literal["accept", "reject"]
    seen: str = Field(default="", description="As the choices gave it. Refused if it is stale.")


class Choice(Reply):
    possible: bool
    meaning: str = Field(description="What it does to later answers, or why it cannot be made.")
    lines: str = Field(description="The fields of the case that it would write, as YAML.")


class Choices(Reply):
    seen: str
    accept: Choice
    reject: Choice


class Settlement(Reply):
    decision: Literal["accept", "reject"]
    key: str
    lines: str = Field(description="The changed fields of the case, as YAML for a suite in git.")
    in_draft: bool = Field(description="Whether the draft's case now has them.")
    outcome: str | None = Field(description="Of the stored answer. Null if it was not graded.")
    reason: str | None
    notes: list[str] = Field(description="What is left to do.")
    result: Result = Field(description="A gate's or a commit's keeps its outcome.")
    run: RunSummary


class OpenGroup(Reply):
    """Results that need review for one cause."""

    reason: str
    title: str
    results: list[int]


class OpenResults(Reply):
    groups: list[OpenGroup]
