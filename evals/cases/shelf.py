"""The cases of the draft or a version, for lists. Each stays JSON text until it is needed."""

import json
from functools import cache
from typing import Any

from django.db.models import TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast

from workspaces.context.context import Kind, key_of
from workspaces.context.snapshots import batches
from workspaces.models import Item, Version, Workspace

PREFIX = Kind.CASE.named("")


class Shelf:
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
