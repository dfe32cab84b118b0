"""What examining one reference finds."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from assay.core.sanitize import storable
from assay.sql.mutations import Mutant
from assay.sql.reference_flaws import ReferenceFlaw


class Kind(StrEnum):
    SCHEMA_CHANGE = "schema_change"
    BROKEN = "broken"
    SUSPECT_REFERENCE = "suspect_reference"
    EMPTY = "empty"
    ALL_NULL = "all_null"
    CLOCK = "clock"
    TIE_AT_LIMIT = "tie_at_limit"


@dataclass(frozen=True, slots=True)
class Weakness:
    kind: Kind
    sentence: str  # It quotes the query, and never a row or an engine's message.
    flaw: ReferenceFlaw | None = None  # With SUSPECT_REFERENCE.


@dataclass(kw_only=True)
class Report:
    weaknesses: list[Weakness] = field(default_factory=list)
    unnoticed: list[Mutant] = field(default_factory=list)  # Mistakes that would pass today.
    noticed: int = 0
    was_mutated: bool = False  # Not if it is broken or empty, or cannot be taken apart.
    undecided: int = 0  # Mutants that were too slow or too large, or were never reached.
    is_complete: bool = True  # False if the time ran out or the work was cancelled.

    def as_json(self) -> dict[str, Any]:
        return {
            "weaknesses": [
                {"kind": weakness.kind.value, "sentence": storable(weakness.sentence)}
                for weakness in self.weaknesses
            ],
            "unnoticed": [mutant.as_json() for mutant in self.unnoticed],
            "was_mutated": self.was_mutated,
            "noticed": self.noticed,
            "undecided": self.undecided,
            "is_complete": self.is_complete,
        }
