"""What explaining a failure finds, and which failures share a cause."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, Self, TypeVar

from assay.core.sanitize import storable
from assay.sql.mutations import Clause

Key = TypeVar("Key", bound=Hashable)
CAUSE_CHARACTERS = 120
TITLE_CHARACTERS = 120


class Outcome(StrEnum):
    EXPLAINED = "explained"
    MATCHES = "matches"
    NOT_FOUND = "not_found"
    CANNOT_TRY = "cannot_try"
    OUT_OF_TIME = "out_of_time"
    CANCELLED = "cancelled"


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One way in which the answer departs from the reference."""

    clause: Clause
    finding: str  # Follows "The answer": "lacks `status = 'paid'`".
    remedy: str  # Comes before "the results match": "with it".
    cause: str  # Free of aliases and wording, so that other cases can share it.
    title: str

    @classmethod
    def of(cls, clause: Clause, finding: str, remedy: str, key: Sequence[str], title: str) -> Self:
        return cls(
            clause=clause,
            finding=storable(finding),
            remedy=remedy,
            cause=_cause(":".join([clause.name.lower(), *filter(None, key)])),
            title=_title(title),
        )

    def as_json(self) -> dict[str, str]:
        return {
            "clause": self.clause.value,
            "finding": self.finding,
            "cause": self.cause,
            "title": self.title,
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    outcome: Outcome
    sentence: str  # It quotes the two queries, and never a row or an engine's message.
    changes: tuple[Change, ...] = ()
    repaired_sql: str = ""  # The answer with the changes made. It was run, and it matched.

    @classmethod
    def of(cls, changes: Sequence[Change], repaired_sql: str) -> Self:
        *others, last = dict.fromkeys(change.finding for change in changes)
        findings = ", ".join([*others, f"and {last}"]) if others else last
        remedy = "with these changed" if others else changes[0].remedy
        return cls(
            outcome=Outcome.EXPLAINED,
            sentence=f"The answer {findings}; {remedy}, the results match.",
            changes=tuple(changes),
            repaired_sql=repaired_sql,
        )

    @property
    def cause(self) -> str:
        return _cause(" + ".join(sorted({change.cause for change in self.changes})))

    @property
    def title(self) -> str:
        in_order = sorted(self.changes, key=lambda change: change.cause)
        return _title("; ".join(dict.fromkeys(change.title for change in in_order)))

    def as_json(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome.value,
            "sentence": self.sentence,
            "cause": self.cause,
            "title": self.title,
            "changes": [change.as_json() for change in self.changes],
            "repaired_sql": storable(self.repaired_sql),
        }


@dataclass(frozen=True)
class SharedCause(Generic[Key]):
    cause: str
    title: str
    members: list[Key]


def shared_causes(stored: Mapping[Key, Mapping[str, Any]]) -> list[SharedCause[Key]]:
    """Groups stored explanations, commonest cause first. One with two changes is in two groups."""
    groups: dict[str, SharedCause[Key]] = {}
    for member, explanation in stored.items():
        titles = {change["cause"]: change["title"] for change in explanation.get("changes", ())}
        for cause, title in titles.items():
            groups.setdefault(cause, SharedCause(cause, title, [])).members.append(member)
    return sorted(groups.values(), key=lambda group: (-len(group.members), group.cause))


def _cause(text: str) -> str:
    text = storable(text)
    if len(text) <= CAUSE_CHARACTERS:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"{text[: CAUSE_CHARACTERS - len(digest) - 1]}#{digest}"


def _title(text: str) -> str:
    return storable(text if len(text) <= TITLE_CHARACTERS else text[: TITLE_CHARACTERS - 1] + "…")
