"""The one editable context of a workspace. Every edit goes through `edit_draft`."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from assay.core.errors import InvalidInput, Refused
from assay.llm.rubrics import EVALUATOR_PLACEHOLDERS, GRADER_PLACEHOLDERS, check_placeholders
from workspaces.accounts import audit_log
from workspaces.accounts.access import Actor, LocalCommand, require
from workspaces.drafts.context import Context, Items, Kind, digest_of, kind_of
from workspaces.drafts.diff import Change, diff, order_changes
from workspaces.drafts.snapshots import batches, context_of, item_rows, read_items, store_items
from workspaces.hooks import call_hook
from workspaces.models import DraftItem, Item, Role, Version, Workspace

_ITEM_ROWS = item_rows(DraftItem.objects.all(), "item", "name", "item__content")
_CONTENTS = DraftItem.objects.values_list("name", "item__content")


class EditConflict(Refused):
    code = "edit_conflict"


def read_draft(workspace: Workspace, *, leaving_out: Sequence[Kind] = ()) -> Context:
    rows = _ITEM_ROWS.filter(workspace=workspace)
    for kind in leaving_out:
        rows = rows.exclude(name__startswith=kind.named(""))
    return context_of(read_items(rows))


def read_draft_items(workspace: Workspace, names: Sequence[str]) -> Context:
    found = (_CONTENTS.filter(workspace=workspace, name__in=batch) for batch in batches(names))
    return Context({name: content for rows in found for name, content in rows})


@transaction.atomic
def edit_draft(
    workspace: Workspace, items: Items, *, seen: Mapping[str, str], by: Actor
) -> list[Change]:
    """Sets these items, or removes those given as None.

    `seen` holds the digests of the items as the editor last saw them. If someone else has changed
    one of them since, nothing is written.
    """
    workspace = workspace.locked()
    return _edit(workspace, read_draft_items(workspace, list(items)), items, seen, by)


def _edit(
    workspace: Workspace, before: Context, items: Items, seen: Mapping[str, str], by: Actor
) -> list[Change]:
    require(by, Role.EDITOR, workspace, to="change its draft")
    after = before.changed(items)
    changes = diff(before.items, after.items)
    _refuse_overwriting(workspace, changes, seen)
    # Even with no change, since the workspace may just have moved to another organization.
    check_may_use(workspace, after, instead_of=before, by=by)
    if not changes:
        return []
    _write(workspace, changes, by)
    _record(workspace, changes, by)
    if any(change.name == Kind.EVALUATOR for change in changes):
        call_hook("evaluator_changed", workspace, after.evaluator)
    if any(change.before and kind_of(change.name) == Kind.CASE for change in changes):
        call_hook("cases_changed", workspace, by=by)
    return changes


@transaction.atomic
def replace_draft(
    workspace: Workspace, context: Context, *, seen: Mapping[str, str], by: Actor
) -> list[Change]:
    """Makes the draft equal to a context, in that context's order."""
    workspace = workspace.locked()
    before = read_draft(workspace)
    changes = _edit(workspace, before, {**dict.fromkeys(before.items), **context.items}, seen, by)
    if list(before.changed(context.items).items) != list(context.items):
        _put_in_order(workspace, list(context.items))
    if reordered := order_changes(before, context):
        _record(workspace, reordered, by)
    return changes + reordered


def _record(workspace: Workspace, changes: Sequence[Change], by: Actor) -> None:
    summary = str(changes[0]) if len(changes) == 1 else f"made {len(changes)} changes"
    audit_log.record(workspace, by.username, "draft.edited", f"Draft: {summary}", changes)


def _put_in_order(workspace: Workspace, names: Sequence[str]) -> None:
    positions = {name: position for position, name in enumerate(names)}
    moved = [row for row in workspace.draft_items.all() if row.position != positions[row.name]]
    for row in moved:
        row.position, row.pk = positions[row.name], None
    _upsert(moved, ["position"])


def check_may_use(
    workspace: Workspace, context: Context, *, instead_of: Context, by: Actor
) -> None:
    """The parts of a context that an editor's role does not cover, or that cannot work."""
    _check_new_rubrics(context, instead_of)
    agent, known = context.agent, instead_of.agent
    if changed := agent.admin_changes(known):
        require(by, Role.ADMIN, workspace, to=f"change the agent's {' and '.join(changed)}")
    if agent != known:
        check_may_name_code(context, by=by)
    if context.evaluator.sample_data and workspace.organization.confidential:
        raise Refused(
            f"Sample data cannot be switched on: '{workspace.organization.name}' is confidential.",
            code="confidential",
        )


def check_may_name_code(context: Context, *, by: Actor) -> None:
    """Or anyone with a token could choose what the next local command imports and runs."""
    if context.agent.is_local_only and not isinstance(by, LocalCommand):
        raise InvalidInput(
            "Only a local command can name a Python agent, since a server never runs one.",
            code="python_agent",
        )


def sample_data_off(context: Context) -> Items:
    """The edit, if any, that fits a context to a confidential organization."""
    evaluator = context.evaluator
    if not evaluator.sample_data:
        return {}
    return {Kind.EVALUATOR.value: evaluator.replace(sample_data=False).as_json()}


def _check_new_rubrics(context: Context, known: Context) -> None:
    """One that is stored already gives an error when it is used, and holds up no other edit."""
    if (rubric := context.evaluator.rubric) != known.evaluator.rubric:
        check_placeholders(rubric, EVALUATOR_PLACEHOLDERS, where="The evaluator")
    for name, validator in context.validators.items():
        if validator != known.validators.get(name):
            where = f"The validator '{name}'"
            check_placeholders(validator.rubric, GRADER_PLACEHOLDERS, where=where)


def _refuse_overwriting(
    workspace: Workspace, changes: Sequence[Change], seen: Mapping[str, str]
) -> None:
    for change in changes:
        if digest_of(change.name, change.before) != seen.get(change.name, ""):
            row = workspace.draft_items.filter(name=change.name).first()
            what = f"{row.edited_by} changed" if row else "Someone removed"
            raise EditConflict(f"{what} '{change.name}' since you loaded it. Nothing was saved.")


def _write(workspace: Workspace, changes: Sequence[Change], by: Actor) -> None:
    for batch in batches([change.name for change in changes if change.after is None]):
        workspace.draft_items.filter(name__in=batch).delete()
    kept = Context({change.name: change.after for change in changes if change.after is not None})
    end = workspace.draft_items.aggregate(last=Max("position", default=-1))["last"] + 1
    now = timezone.now()
    rows = [
        DraftItem(
            workspace=workspace,
            name=name,
            item_id=item_id,
            position=position,
            edited_by=by.username,
            edited_at=now,
        )
        for position, (name, item_id) in enumerate(store_items(workspace, kept).items(), end)
    ]
    _upsert(rows, ["item", "edited_by", "edited_at"])


def _upsert(rows: list[DraftItem], fields: list[str]) -> None:
    DraftItem.objects.bulk_create(
        rows,
        batch_size=1000,
        update_conflicts=True,
        unique_fields=["workspace", "name"],
        update_fields=fields,
    )


def read_item(workspace: Workspace, name: str, version: Version | None = None) -> Context:
    """A context of that item alone, from the version or else the draft; empty if it has none."""
    if version is None:
        return read_draft_items(workspace, [name])
    held = set(version.snapshot.item_ids)
    items = Item.objects.filter(workspace=workspace, name=name).values_list("pk", "name", "content")
    return Context({n: content for pk, n, content in items if pk in held})


def only_in_draft(workspace: Workspace) -> set[str]:
    """The names of the items whose content is in no version, and not in the last push."""
    saved = {
        pk for ids in workspace.versions.values_list("snapshot__item_ids", flat=True) for pk in ids
    }
    rows = workspace.draft_items.values_list("name", "item", "item__digest")
    return {n for n, pk, digest in rows if pk not in saved and workspace.synced.get(n) != digest}
