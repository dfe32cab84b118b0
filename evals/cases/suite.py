"""The cases of the draft or a version, searched and filtered, each with its history."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from assay.cases import Case
from assay.verdicts import Outcome
from evals.cases.history import History, Latest, histories, latest_results
from evals.cases.shelf import Shelf
from evals.models import Result
from evals.models.runs import PENDING
from workspaces.context.context import Kind, digest_of
from workspaces.models import Role, Version, Workspace
from workspaces.people.access import Actor, require

NOT_RUN = "not_run"
STATUSES = (Outcome.FAILED, Outcome.ERROR, Outcome.PASSED, NOT_RUN)
SEARCHED = ("key", "question", "sql", "text")
UNTESTED = {"tags", "example", "golden"}  # A change of these leaves a result standing.


@dataclass(frozen=True, kw_only=True)
class Filter:
    search: str = ""
    status: str = ""
    tag: str = ""

    def __bool__(self) -> bool:
        return bool(self.search or self.status or self.tag)


class LastResult(NamedTuple):
    result_id: int
    outcome: str
    detail: str
    ended_at: datetime
    version: int | None
    tested: dict[str, Any]  # The case as it was then.


@dataclass(frozen=True, kw_only=True)
class Listed:
    case: Case
    digest: str
    history: History
    is_running: bool
    latest: LastResult | None
    is_edited: bool  # Since its latest result, which then says nothing of it.


class Suite:
    def __init__(self, workspace: Workspace, version: Version | None = None, *, by: Actor) -> None:
        require(by, Role.VIEWER, workspace, to="read its cases")
        self.workspace, self.version = workspace, version
        self._shelf = Shelf(workspace, version)

    def __len__(self) -> int:
        return len(self._shelf.tags)

    @cached_property
    def latest(self) -> Latest:
        return latest_results(self.workspace, self.version)

    @property
    def tags(self) -> list[str]:
        return sorted(set(chain.from_iterable(self._shelf.tags.values())), key=str.casefold)

    def status(self, key: str) -> str:
        return self.latest.outcomes.get(key, NOT_RUN)

    def keys(self, wanted: Filter) -> list[str]:
        words = wanted.search.casefold().split()
        keys = [
            key
            for key, tags in self._shelf.tags.items()
            if (not wanted.tag or wanted.tag in tags)
            and (not words or _holds(self._shelf.stored(key), words))
        ]
        return self.with_status(keys, wanted.status)

    def with_status(self, keys: list[str], status: str) -> list[str]:
        return [key for key in keys if self.status(key) == status] if status else keys

    def count_statuses(self, keys: Sequence[str]) -> dict[str, int]:
        counts = Counter(map(self.status, keys))
        return {status: counts[status] for status in STATUSES}

    def listed(self, keys: Sequence[str]) -> list[Listed]:
        found = histories(self.workspace, keys, self.version)
        last = _last_results(found.values())
        return [
            Listed(
                case=Case(**stored),
                digest=digest_of(Kind.CASE.named(key), stored),
                history=found[key],
                is_running=any(each.outcome == PENDING for each in found[key].recent),
                latest=last.get(key),
                is_edited=key in last and is_edited(stored, since=last[key].tested),
            )
            for key, stored in zip(keys, map(self._shelf.stored, keys), strict=True)
        ]


def _last_results(found: Iterable[History]) -> dict[str, LastResult]:
    ids = [
        next((each.result_id for each in history.recent if each.outcome != PENDING), 0)
        for history in found
    ]
    columns = ("pk", "outcome", "detail", "ended_at", "run__version__number", "case__content")
    rows = Result.objects.filter(pk__in=ids).values_list("case_key", *columns)
    return {key: LastResult(*values) for key, *values in rows}


def is_edited(stored: Mapping[str, Any], *, since: Mapping[str, Any]) -> bool:
    fields = (stored.keys() | since.keys()) - UNTESTED
    return any(stored.get(field) != since.get(field) for field in fields)


def _holds(stored: Mapping[str, Any], words: Sequence[str]) -> bool:
    parts = [*(stored.get(field, "") for field in SEARCHED), *stored.get("tags", ())]
    text = "\n".join(parts).casefold()
    return all(word in text for word in words)
