"""Stores contexts so that an unchanged item is never copied."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import Q, QuerySet, TextField
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast

from assay.core.errors import InvalidInput
from assay.core.sanitize import storable_json
from workspaces.drafts.context import Context, Kind, digest_of
from workspaces.models import Item, Snapshot, Workspace

BATCH = 5_000  # Within SQLite's limit on the variables of one statement.
NAME_LENGTH = 400
ItemRow = tuple[int, str, Any]  # An item's id, name and content.


def item_rows(rows: QuerySet[Any], pk: str, name: str, content: str) -> QuerySet[Any]:
    """What `read_items` takes, from the columns so named."""
    return rows.values_list(pk, name, Cast(content, TextField()))


_ITEM_ROWS = item_rows(Item.objects.all(), "pk", "name", "content")
_DIGESTS = Item.objects.values_list("digest", "pk")


def store_items(workspace: Workspace, context: Context) -> dict[str, int]:
    """The id of each item, by name."""
    ids = _ids_by_digest(workspace, list(context.digests.values()))
    new = [
        _new_item(workspace, name, context.items[name], digest)
        for name, digest in context.digests.items()
        if digest not in ids
    ]
    Item.objects.bulk_create(new, batch_size=1000, ignore_conflicts=True)
    ids |= _ids_by_digest(workspace, [item.digest for item in new])
    return {name: ids[digest] for name, digest in context.digests.items()}


def take_snapshot(workspace: Workspace, context: Context) -> Snapshot:
    item_ids = list(store_items(workspace, context).values())
    new = {"item_ids": item_ids, "contents": _digest(sorted(item_ids))}
    return Snapshot.objects.get_or_create(
        workspace=workspace, digest=_digest(item_ids), defaults=new
    )[0]


def snapshots_of(workspace: Workspace, context: Context) -> QuerySet[Snapshot]:
    """The snapshots that hold just these items, in any order."""
    known = context.stored_ids
    digests = [digest_of(name, each) for name, each in context.items.items() if name not in known]
    ids = [*known.values(), *_ids_by_digest(workspace, digests).values()]
    if len(ids) < len(context.items):
        return Snapshot.objects.none()
    return Snapshot.objects.filter(workspace=workspace, contents=_digest(sorted(ids)))


def _digest(item_ids: Sequence[int]) -> str:
    return hashlib.sha256(json.dumps(item_ids).encode()).hexdigest()


def read_snapshot(
    snapshot: Snapshot, *, leaving_out: Sequence[Kind] = (), beside: Context | None = None
) -> Context:
    """The items that it shares with `beside`, a context that has been read, come from there."""
    known = beside if beside and not leaving_out else Context({})
    found = {pk: (pk, name, known.items[name]) for name, pk in known.stored_ids.items()}
    items = _ITEM_ROWS.filter(with_ids([pk for pk in snapshot.item_ids if pk not in found]))
    for kind in leaving_out:
        items = items.exclude(name__startswith=kind.named(""))
    found |= {row[0]: row for row in read_items(items)}
    return context_of([found[pk] for pk in snapshot.item_ids if pk in found])


def read_items(rows: QuerySet[Any]) -> list[ItemRow]:
    """One decoding of them all takes a third of the time."""
    texts = list(rows)
    contents = json.loads(f"[{','.join([row[2] for row in texts])}]")
    return [(row[0], row[1], each) for row, each in zip(texts, contents, strict=True)]


def context_of(rows: Sequence[ItemRow]) -> Context:
    return Context({row[1]: row[2] for row in rows}, {row[1]: row[0] for row in rows})


def read_digests(workspace: Workspace, digests: Sequence[str]) -> Context:
    """The stored items that have these digests."""
    return read_snapshot(Snapshot(item_ids=list(_ids_by_digest(workspace, digests).values())))


def with_ids(ids: Sequence[int]) -> Q:
    """For any number of ids. To bind thousands one by one takes longer than to read their rows."""
    return Q(pk__in=RawSQL(",".join(f"{pk:d}" for pk in ids), ()) if ids else [])


def batches(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (values[start : start + BATCH] for start in range(0, len(values), BATCH))


def _ids_by_digest(workspace: Workspace, digests: Sequence[str]) -> dict[str, int]:
    return {
        digest: pk
        for batch in batches(digests)
        for digest, pk in _DIGESTS.filter(workspace=workspace, digest__in=batch)
    }


def _new_item(workspace: Workspace, name: str, content: Any, digest: str) -> Item:
    if len(name) > NAME_LENGTH:
        raise InvalidInput(f"The name '{name[:60]}…' is longer than {NAME_LENGTH} characters.")
    if storable_json([name, content]) != [name, content]:
        raise InvalidInput(f"{name!r} holds a NUL character or half of a Unicode character.")
    return Item(workspace=workspace, name=name, content=content, digest=digest)
