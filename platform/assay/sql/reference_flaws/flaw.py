"""The kinds of flaw, and one flaw as it is suspected and as it is reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from assay.core.sanitize import storable
from assay.sql.edits import Edit

Mend = Sequence[Edit]


class Flaw(StrEnum):
    MISSPELT_VALUE = "misspelt_value"
    NULL_AS_TEXT = "null_as_text"
    LIKE_WITHOUT_WILDCARD = "like_without_wildcard"
    LIMIT_AFTER_AGGREGATE = "limit_after_aggregate"
    NUMBERS_AS_TEXT = "numbers_as_text"
    NULL_AT_LIMIT = "null_at_limit"
    REPEATED_ROWS = "repeated_rows"
    NOT_IN_NULLS = "not_in_nulls"
    BARE_COLUMN = "bare_column"


@dataclass(frozen=True, kw_only=True)
class Suspect:
    """What looks wrong in the text and on the data. It may yet make no difference to the result."""

    kind: Flaw
    finding: str  # Follows "The reference". It quotes the query, and never a row.
    mends: Sequence[Mend]  # The likeliest first.
    advice: str  # A sentence on how to mend it.
    held: str = ""  # A warehouse value, as SQL, where the mends hold one.
    may_be_quoted: bool = True  # Whether that value may be shown and stored.
    is_evident: bool = False  # Nobody would mean it, so an answer that agrees is in doubt too.
    needs_effect: bool = True  # It is reported only if mending it changes the result.


@dataclass(frozen=True, kw_only=True)
class ReferenceFlaw:
    kind: Flaw
    finding: str  # Whole sentences, with no warehouse value.
    detail: str  # The same, with the value that the column holds where that may be shown.
    mended_sql: str  # Empty where it would hold a value that may not be shown.

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind.value,
            "finding": storable(self.finding),
            "detail": storable(self.detail),
            "mended_sql": storable(self.mended_sql),
        }

    @staticmethod
    def without_values(stored: dict[str, Any]) -> dict[str, Any]:
        """Takes `as_json()`. The mended query holds a value just where the detail does."""
        if stored["detail"] == stored["finding"]:
            return stored
        return stored | {"detail": stored["finding"], "mended_sql": ""}
