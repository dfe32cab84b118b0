"""The cases of the draft or a version, searched and filtered, each with its history."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast

from assay.core.cases import Case
from assay.core.verdicts import WORST_FIRST
from evals.cases.history import History, Latest, histories, latest_results
from evals.models import Result
from evals.models.runs import PENDING
from workspaces.accounts.access import Actor, require
from workspaces.drafts.context import Kind, digest_of, key_of
from workspaces.drafts.snapshots import batches
from workspaces.models import Item, Role, Version, Workspace

PREFIX = Kind.CASE.named("")
NOT_RUN = "not_run"
STATUSES = (*WORST_FIRST, NOT_RUN)
SEARCHED = ("key", "question", "sql", "text")
UNTESTED = {"tags", "example", "golden"}  # A change of these leaves a result valid.


class CaseIndex:
    """Decoding thousands of cases would take most of the time that a page has."""

    def __init__(self, workspace: Workspace, version: Version | None = None) -> None:
        self._texts: dict[str, str] = {}
        self.tags: dict[str, list[str]] = {}  # By key, in the cases' order.
        decode_tags = cache(json.loads)
        for name, text, tags in _version_rows(version) if version else _draft_rows(workspace):
            key = key_of(name)
            self._texts[key], self.tags[key] = text, decode_tags(tags or "[]")

    def stored(self, key: str) -> dict[str, Any]:
        content: dict[str, Any] = json.loads(self._texts[key])
        return content


def _columns(content: str) -> tuple[Any, ...]:
    return "name", Cast(content, TextField()), KeyTextTransform("tags", content)


def _draft_rows(workspace: Workspace) -> list[tuple[Any, ...]]:
    cases = workspace.draft_items.filter(name__startswith=PREFIX)
    return list(cases.values_list(*_columns("item__content")))


def _version_rows(version: Version) -> list[tuple[Any, ...]]:
    ids, cases = version.snapshot.item_ids, Item.objects.filter(name__startswith=PREFIX)
    rows = cases.values_list("pk", *_columns("content"))
    found = {row[0]: row[1:] for batch in batches(ids) for row in rows.filter(pk__in=batch)}
    return [found[pk] for pk in ids if pk in found]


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
        self._index = CaseIndex(workspace, version)

    def __len__(self) -> int:
        return len(self._index.tags)

    @cached_property
    def latest(self) -> Latest:
        return latest_results(self.workspace, self.version)

    @property
    def tags(self) -> list[str]:
        return sorted(set(chain.from_iterable(self._index.tags.values())), key=str.casefold)

    def status(self, key: str) -> str:
        return self.latest.outcomes.get(key, NOT_RUN)

    def keys(self, wanted: Filter) -> list[str]:
        words = wanted.search.casefold().split()
        keys = [
            key
            for key, tags in self._index.tags.items()
            if (not wanted.tag or wanted.tag in tags)
            and (not words or _holds(self._index.stored(key), words))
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
            for key, stored in zip(keys, map(self._index.stored, keys), strict=True)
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
