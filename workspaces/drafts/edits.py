"""Edits of the prompt, skills, catalog notes and rules, as a person makes them."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db import transaction

from assay.core.errors import InvalidInput
from assay.sql.catalog import Table
from assay.sql.row_security import Rule
from workspaces.accounts.access import Actor, require
from workspaces.drafts.context import EVERY_TABLE, Context, Items, Kind, digest_of, rules_of
from workspaces.drafts.diff import Change
from workspaces.drafts.services import EditConflict, edit_draft, read_draft, read_draft_items
from workspaces.models import Role, Workspace


class StaleEdit(EditConflict):
    """Each of `conflicts` leads from what the draft holds now to what the person wanted."""

    def __init__(self, message: str, conflicts: list[Change]) -> None:
        super().__init__(message)
        self.conflicts = conflicts


def edit_items(
    workspace: Workspace, items: Items, *, seen: Mapping[str, str], by: Actor
) -> list[Change]:
    """Writes only what differs from what the person saw, so that others' edits of the rest stay."""
    edited = {n: c for n, c in items.items() if digest_of(n, c) != seen.get(n, "")}
    try:
        return edit_draft(workspace, edited, seen=seen, by=by)
    except EditConflict as conflict:
        now = read_draft_items(workspace, list(edited))
        conflicts = [
            Change(name, now.items.get(name), content)
            for name, content in edited.items()
            if now.digests.get(name, "") not in (seen.get(name, ""), digest_of(name, content))
        ]
        raise StaleEdit(conflict.message, conflicts) from None


def save_named(
    workspace: Workspace,
    kind: Kind,
    name: str,
    content: Any,
    *,
    was: str = "",
    seen: Mapping[str, str],
    by: Actor,
) -> list[Change]:
    """Adds a skill or a validator, or changes and perhaps renames the one that `was` names."""
    require(by, Role.EDITOR, workspace, to="change its draft")
    item = kind.named(name)
    if name != was and read_draft_items(workspace, [item]).items:
        raise InvalidInput(f"There is already a {kind} named '{name}'.")
    old = {kind.named(was): None} if was else {}
    return edit_items(workspace, {**old, item: content}, seen=seen, by=by)


@transaction.atomic
def hide_tables(
    workspace: Workspace, tables: Iterable[Table], *, hidden: bool, by: Actor
) -> list[Change]:
    workspace = workspace.locked()
    draft = read_draft(workspace, leaving_out=[Kind.CASE, Kind.ANSWER])
    items: dict[str, bool | None] = {}
    for table in tables:
        # A file may have hidden it under several spellings.
        labels = list(filter(table.is_called, draft.hidden_tables)) or [table.label]
        items |= dict.fromkeys(map(Kind.HIDDEN.named, labels), hidden or None)
    return edit_draft(workspace, items, seen=draft.digests, by=by)


def scan_every_table(workspace: Workspace, scanned: bool, *, by: Actor) -> list[Change]:
    name = Kind.SCAN.named(EVERY_TABLE)
    seen = read_draft_items(workspace, [name]).digests
    return edit_draft(workspace, {name: scanned or None}, seen=seen, by=by)


def rule_digest(rule: Rule) -> str:
    """Names a rule by what it says, so that an edit of it also says which text was seen."""
    return digest_of(Kind.RULE, rule.as_json())


def find_rule(context: Context, digest: str) -> Rule | None:
    return next((rule for rule in rules_of(context) if rule_digest(rule) == digest), None)


def rule_changes(context: Context, rule: Rule | None, *, replacing: str = "") -> dict[str, Any]:
    """The items that put `rule` in the place of the one with that digest. None only removes."""
    rules: list[Rule | None] = list(rules_of(context))
    if rule and not replacing:
        rules.append(rule)
    elif old := find_rule(context, replacing):
        rules[rules.index(old)] = rule
    else:
        raise EditConflict("Someone changed or removed this rule since you loaded it.")
    filters: dict[str, list[str]] = {}
    for each in dict.fromkeys(filter(None, rules)):
        filters.setdefault(Kind.RULE.named(each.table or EVERY_TABLE), []).append(each.filter)
    return {**dict.fromkeys(map(Kind.RULE.named, context.filters)), **filters}


@transaction.atomic
def save_rule(
    workspace: Workspace, rule: Rule | None, *, replacing: str = "", by: Actor
) -> list[Change]:
    workspace = workspace.locked()
    require(by, Role.EDITOR, workspace, to="change its draft")
    draft = read_draft(workspace, leaving_out=[Kind.CASE, Kind.ANSWER])
    changes = rule_changes(draft, rule, replacing=replacing)
    return edit_draft(workspace, changes, seen=draft.digests, by=by)
