"""The difference between two contexts, item by item."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from assay.files.documents import dump_yaml
from workspaces.drafts.context import Context, Items, Kind, kind_of

NAMES_LISTED = 20


@dataclass(frozen=True, slots=True)
class Change:
    name: str
    before: Any  # None where the item is new.
    after: Any  # None where it was removed.

    @property
    def verb(self) -> str:
        if self.before is None:
            return "added"
        return "removed" if self.after is None else "changed"

    def __str__(self) -> str:
        return f"{self.verb} {self.name}"

    def lines(self) -> list[str]:
        """The item's text, each line marked "-", "+" or " "."""
        before, after = _text_lines(self.before), _text_lines(self.after)
        return list(difflib.unified_diff(before, after, lineterm=""))[3:]

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "change": self.verb, "before": self.before, "after": self.after}


def diff(before: Items, after: Items) -> list[Change]:
    return [
        Change(name, before.get(name), after.get(name))
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]


def order_changes(before: Context, after: Context) -> list[Change]:
    return [
        Change(f"order of {kind}s", list(before.of_kind(kind)), list(after.of_kind(kind)))
        for kind in (Kind.CASE, Kind.SKILL)
        if is_reordered(before.of_kind(kind), after.of_kind(kind))
    ]


def is_reordered(old: Iterable[str], new: Iterable[str]) -> bool:
    """Among the keys that both hold. To add or remove one moves no other."""
    was, now = dict.fromkeys(old), dict.fromkeys(new)
    return [key for key in was if key in now] != [key for key in now if key in was]


def item_names(names: Sequence[str]) -> str:
    """For a message."""
    more = f" and {len(names) - NAMES_LISTED} more" if len(names) > NAMES_LISTED else ""
    return ", ".join(names[:NAMES_LISTED]) + more


def _text_lines(content: Any) -> list[str]:
    if content is None:
        return []
    if isinstance(content, dict):
        content = dict(sorted(content.items()))  # PostgreSQL does not keep the order of keys.
    return (content if isinstance(content, str) else dump_yaml(content).decode()).splitlines()


def only_add_cases(changes: Sequence[Change]) -> bool:
    """Such changes alter no answer. A golden case does, since the agent is shown it."""
    return bool(changes) and all(
        kind_of(change.name) == Kind.CASE and not (change.before or change.after.get("golden"))
        for change in changes
    )
