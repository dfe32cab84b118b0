"""Proposals, their trials, and references that look wrong."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from assay.schemas.base import Change, Label, Reply, Request

MOST_EVIDENCE = 100
EDIT = "Any of prompt, add_to_prompt, skills, descriptions, golden and cases; or grader alone."
BASED_ON = (
    "The draft's texts that the edit was written from, by the names of their changes, such as "
    "prompt or skill:revenue. What others have changed since then is kept."
)

FindingStatus = Literal["open", "confirmed", "dismissed"]


class TrialSide(Reply):
    reasons: list[str] = Field(description="The reason code of each attempt.")
    detail: str = Field(description="Of the first attempt that did not pass.")
    sql: str


class TriedRephrasing(Reply):
    question: str
    outcome: Literal["passed", "failed", "error", "needs_review"]


class TriedCase(Reply):
    key: str
    question: str
    end_user: str
    is_new: bool
    is_held_out: bool
    effect: Literal["fixed", "broken", "unchanged", "memorised", "unstable", "no_verdict"]
    before: TrialSide
    after: TrialSide
    rephrasings: list[TriedRephrasing]


class ProposalTrial(Reply):
    id: int
    revision: int
    recommended: bool
    summary: str
    counts: dict[str, int] = Field(description="Of cases, by effect.")
    within_noise: bool
    p_value: float
    cost_before_usd: float | None = Field(description="Of answering the suite once.")
    cost_after_usd: float | None
    cost_usd: float | None = Field(description="Of the trial itself.")
    cases: list[TriedCase]
    ended_at: datetime


class ProposalSummary(Reply):
    id: int
    title: str
    status: Literal["open", "accepted", "rejected"]
    recommended: bool
    summary: str | None = Field(description="Of its trial.")
    origin: Literal["builder", "review", "api"]
    proposed_by: str
    created_at: datetime


class Proposal(ProposalSummary):
    reason: str
    revision: int
    stale: bool = Field(description="The draft has moved under it.")
    changes: list[Change]
    edit: dict[str, Any]
    comparison: str | None = Field(description="How a proposed grader agrees with people.")
    cautions: list[str]
    results: list[int]
    traces: list[int]
    held_out: list[str]
    trial: ProposalTrial | None
    job: int | None = Field(description="That of the last trial that was started by itself.")
    accepted: list[str] = Field(description="The names of the changes that were taken.")
    automatically: bool
    note: str | None
    decided_by: str | None


class NewProposal(Request):
    title: Label
    reason: str = ""
    edit: dict[str, Any] = Field(description=EDIT)
    based_on: dict[str, str | None] = Field(default={}, description=BASED_ON)
    results: list[int] = Field(default=[], max_length=MOST_EVIDENCE)
    traces: list[int] = Field(default=[], max_length=MOST_EVIDENCE)


class ProposalEdit(Request):
    edit: dict[str, Any] = Field(description=EDIT)
    seen_revision: int | None = None
    based_on: dict[str, str | None] = Field(default={}, description=BASED_ON)


class Acceptance(Request):
    only: list[str] | None = Field(default=None, description="Names of changes. Null takes all.")
    seen_revision: int | None = None
    seen_trial: int | None = Field(
        default=None,
        description="The id of the trial that you read, or 0 if it had none. "
        "Needed where the trial broke a case, left one without a verdict, or was cut short.",
    )
    even_if_stale: bool = False


class Rejection(Request):
    note: str = ""


class TrialOptions(Request):
    max_cost_usd: float | None = None


class ReferenceFinding(Reply):
    id: int
    case_key: str
    question: str
    reference: str
    reason: str
    suggested_sql: str | None
    status: FindingStatus
    decided_by: str | None


class FindingDecision(Request):
    is_wrong: bool = Field(description="Whether the reference is wrong.")
