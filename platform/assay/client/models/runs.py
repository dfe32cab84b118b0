from typing import Any, Literal

from pydantic import Field

from assay.client.models.base import InlineFile, Label, Reply, Request
from assay.client.models.insights import Cause, Examined, Insights


class RunOptions(Request):
    against: int | None = Field(default=None, description="Test this version, not the draft.")
    users: list[Label] = Field(default=[], description="Answer for these end users.")
    keys: list[Label] | None = Field(default=None, description="Only these cases.")
    only: Literal["failed"] | None = None
    attempts: int | None = None
    concurrency: int | None = None
    max_cost_usd: float | None = None


class FileRun(InlineFile, RunOptions):
    pass


class Resumption(Request):
    concurrency: int | None = None
    max_cost_usd: float | None = None


class Counts(Reply):
    passed: int
    failed: int
    error: int
    pending: int


class RowSecurityCheck(Reply):
    passed: bool | None = Field(description="Null until the check has run.")
    problems: list[str]
    warnings: list[str]


class RunSummary(Reply):
    id: int | None = Field(description="Null where only failed cases were wanted, and none had.")
    status: Literal["running", "finished", "stopped"]
    counts: Counts
    cost_usd: float | None = Field(description="Null where a price is unknown.")
    row_security: RowSecurityCheck
    workspace: str = ""
    trigger: str = ""
    version: int | None = None
    evaluator: str = ""
    started_by: str = ""
    started_at: str = ""
    seconds: float = 0
    stop_reason: str | None = None

    @property
    def passed(self) -> bool:
        """True only once it has finished and every part of it has passed."""
        others = self.counts.failed + self.counts.error + self.counts.pending
        return self.status == "finished" and not others and not self.row_security.problems


class RunProgress(RunSummary):
    has_worker: bool = Field(description="False where no worker is alive to carry a run out.")


class Result(Examined):
    id: int
    key: str
    question: str
    user: str | None
    outcome: Literal["passed", "failed", "error"]
    reason: str
    detail: str
    graded_by: str | None
    marks: list[str]
    answer_sql: str | None
    attempts: int
    attempts_passed: int
    cost_usd: float | None
    seconds: float


class Run(RunSummary):
    results: list[Result] = Field(description="Those that have ended.")
    insights: Insights | None = None
    causes: list[Cause] = Field(default=[], description="Of its failures, the commonest first.")


class Attempt(Examined):
    number: int
    task_id: int | None = Field(description="The trace of the agent's answer.")
    outcome: Literal["passed", "failed", "error", "pending"]
    reason: str
    detail: str
    score: float | None
    report: list[dict[str, Any]] = Field(description="The evaluator's view of each criterion.")
    evidence: dict[str, Any] | None = Field(description="The comparison, with samples of rows.")


class ResultInFull(Result):
    run: int
    reference_sql: str | None
    answers: list[Attempt]
