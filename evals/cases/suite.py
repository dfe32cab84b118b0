"""The cases of the draft or a version, searched and filtered, each with its history."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from assay.cases import Case
from assay.verdicts import Outcome
from evals.cases.history import History, Latest, Showing, histories, latest_results
from evals.models.runs import PENDING
from workspaces.context.context import Kind, digest_of
from workspaces.context.draft import read_draft
from workspaces.context.snapshots import read_snapshot
from workspaces.models import Item, Role, Version, Workspace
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


@dataclass(frozen=True, kw_only=True)
class Listed:
    case: Case
    digest: str
    history: History
    is_running: bool
    latest: Showing | None
    is_edited: bool  # Since its latest result, which then says nothing of it.


class Suite:
    """Cases stay as stored JSON until they are listed, since there may be thousands."""

    def __init__(self, workspace: Workspace, version: Version | None = None, *, by: Actor) -> None:
        require(by, Role.VIEWER, workspace, to="read its cases")
        self.workspace, self.version = workspace, version
        self.context = (
            read_snapshot(version.snapshot, leaving_out=[Kind.ANSWER])
            if version
            else read_draft(workspace, leaving_out=[Kind.ANSWER])
        )
        self._stored = self.context.of_kind(Kind.CASE)

    def __len__(self) -> int:
        return len(self._stored)

    @cached_property
    def latest(self) -> dict[str, Latest]:
        return latest_results(self.workspace, self.version)

    @property
    def tags(self) -> list[str]:
        tags = {tag for stored in self._stored.values() for tag in stored.get("tags", ())}
        return sorted(tags, key=str.casefold)

    def status(self, key: str) -> str:
        return self.latest[key].outcome if key in self.latest else NOT_RUN

    def keys(self, wanted: Filter) -> list[str]:
        words = wanted.search.casefold().split()
        return [
            key
            for key, stored in self._stored.items()
            if (not wanted.tag or wanted.tag in stored.get("tags", ()))
            and (not wanted.status or wanted.status == self.status(key))
            and (not words or _holds(stored, words))
        ]

    def count_statuses(self, keys: Sequence[str]) -> dict[str, int]:
        counts = Counter(map(self.status, keys))
        return {status: counts[status] for status in STATUSES}

    def listed(self, keys: Sequence[str]) -> list[Listed]:
        found = histories(self.workspace, keys, self.version)
        latest = {
            key: next((each for each in history.recent if each.outcome != PENDING), None)
            for key, history in found.items()
        }
        items = Item.objects.filter(pk__in=[0, *(each.item_id for each in latest.values() if each)])
        tested = {content["key"]: content for content in items.values_list("content", flat=True)}
        return [
            Listed(
                case=Case(**self._stored[key]),
                digest=digest_of(Kind.CASE.named(key), self._stored[key]),
                history=found[key],
                is_running=any(each.outcome == PENDING for each in found[key].recent),
                latest=latest[key],
                is_edited=key in tested and is_edited(self._stored[key], since=tested[key]),
            )
            for key in keys
        ]


def is_edited(stored: Mapping[str, Any], *, since: Mapping[str, Any]) -> bool:
    fields = (stored.keys() | since.keys()) - UNTESTED
    return any(stored.get(field) != since.get(field) for field in fields)


def _holds(stored: Mapping[str, Any], words: Sequence[str]) -> bool:
    parts = [*(stored.get(field, "") for field in SEARCHED), *stored.get("tags", ())]
    text = "\n".join(parts).casefold()
    return all(word in text for word in words)
