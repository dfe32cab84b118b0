"""Reads single items of a context and of its past, where reading all of it would be slow."""

from collections.abc import Iterator, Sequence
from typing import Any

from workspaces.context.context import Context
from workspaces.context.draft import read_draft_items
from workspaces.context.snapshots import batches
from workspaces.models import Item, Version, Workspace


def read_item(workspace: Workspace, name: str, version: Version | None = None) -> Context:
    """A context of that item alone, from the version or else the draft; empty if it has none."""
    if version is None:
        return read_draft_items(workspace, [name])
    held = set(version.snapshot.item_ids)
    items = Item.objects.filter(workspace=workspace, name=name).values_list("pk", "name", "content")
    return Context({n: content for pk, n, content in items if pk in held})


def earlier_contents(workspace: Workspace, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Each name, with each content that was stored under it before the one in the draft."""
    for batch in batches(names):
        now = dict(workspace.draft_items.filter(name__in=batch).values_list("name", "item"))
        items = Item.objects.filter(workspace=workspace, name__in=now)
        for pk, name, content in items.values_list("pk", "name", "content"):
            if pk < now[name]:
                yield name, content


def only_in_draft(workspace: Workspace) -> set[str]:
    """The names of the items whose content is in no version, and not in the last push."""
    saved = {
        pk for ids in workspace.versions.values_list("snapshot__item_ids", flat=True) for pk in ids
    }
    rows = workspace.draft_items.values_list("name", "item", "item__digest")
    return {n for n, pk, digest in rows if pk not in saved and workspace.synced.get(n) != digest}
