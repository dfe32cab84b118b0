"""Reads one item of a context, where reading all of it would be slow."""

from workspaces.context.context import Context
from workspaces.context.draft import read_draft_items
from workspaces.models import Item, Version, Workspace


def read_item(workspace: Workspace, name: str, version: Version | None = None) -> Context:
    """A context of that item alone, from the version or else the draft; empty if it has none."""
    if version is None:
        return read_draft_items(workspace, [name])
    held = set(version.snapshot.item_ids)
    items = Item.objects.filter(workspace=workspace, name=name).values_list("pk", "name", "content")
    return Context({n: content for pk, n, content in items if pk in held})
