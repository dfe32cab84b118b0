"""What grading one answer gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from assay.llm.usage import Usage
from assay.verdicts import Outcome, Reason

EXECUTION = "execution"


class Mark(StrEnum):
    """Worth a person's look. A mark never changes an outcome."""

    DISAGREEMENT = "evaluators_disagree"
    REFERENCE_LOOKS_WRONG = "reference_looks_wrong"
    UNMET_CRITERION = "unmet_criterion"
    UNSTABLE = "unstable"
    SQL_ONLY = "graded_on_sql_only"

    @property
    def label(self) -> str:
        return {
            Mark.DISAGREEMENT: "Model and execution disagree",
            Mark.REFERENCE_LOOKS_WRONG: "The reference looks wrong",
            Mark.UNMET_CRITERION: "Passed with a criterion not met",
            Mark.UNSTABLE: "Unstable",
            Mark.SQL_ONLY: "Graded on SQL only",
        }[self]


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """One criterion in the model's report."""

    name: str
    met: bool | None  # None where the model left it out.
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    reason: Reason
    detail: str
    graded_by: str = EXECUTION  # Or the model's name.
    marks: Sequence[Mark] = ()
    evidence: dict[str, Any] | None = None
    report: Sequence[Section] = ()
    score: float | None = None
    usage: Usage = field(default_factory=Usage)

    @property
    def outcome(self) -> Outcome:
        return self.reason.outcome
