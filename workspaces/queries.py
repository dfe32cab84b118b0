"""What differs between two versions of a workspace, or between a version and the draft."""

from workspaces.drafts.context import Context, Kind
from workspaces.drafts.diff import Change, diff
from workspaces.drafts.services import read_draft
from workspaces.drafts.snapshots import read_snapshot
from workspaces.models import Snapshot, Version, Workspace
from workspaces.runtime.providers import with_models_in_force
from workspaces.settings.store import read_connections

Side = Version | Workspace | None  # A workspace stands for its draft, and None for nothing.


def changes_between(before: Side, after: Side) -> list[Change]:
    old, new = _item_ids(before), _item_ids(after)
    shared = set(old) & set(new)
    return diff(_unshared(before, old, shared).items, _unshared(after, new, shared).items)


def _item_ids(side: Side) -> list[int]:
    if isinstance(side, Workspace):
        return list(side.draft_items.values_list("item", flat=True))
    return list(side.snapshot.item_ids) if side else []


def _unshared(side: Side, item_ids: list[int], shared: set[int]) -> Context:
    context = read_snapshot(Snapshot(item_ids=[pk for pk in item_ids if pk not in shared]))
    if not isinstance(side, Workspace):
        return context
    # A draft stores no models, so it is given those that saving it would freeze.
    choosers = read_draft(side, leaving_out=[Kind.CASE, Kind.ANSWER])
    frozen = with_models_in_force(choosers, read_connections(side))
    return context.changed({Kind.MODELS.value: frozen.items.get(Kind.MODELS)})
