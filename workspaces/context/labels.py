"""Checks the tables and columns that a context names against the catalog."""

from collections.abc import Iterator, Sequence

from django.db import transaction

from assay.errors import InvalidInput, Unavailable
from assay.sql.catalog import Catalog
from assay.sql.masking import masked_tables
from workspaces.context.context import EVERY_TABLE, Context, Kind, key_of, kind_of
from workspaces.context.diff import Change
from workspaces.models import Role, Workspace
from workspaces.people.access import Actor, require
from workspaces.rig import Rig
from workspaces.settings.store import read_connections


def check_labels(changes: Sequence[Change], rig: Rig) -> list[str]:
    """Warnings about new labels that name nothing. A misspelt hidden table is an error."""
    warnings: list[str] = []
    for change in changes:
        if change.name == Kind.EVALUATOR and rig.has_warehouse:
            warnings += _unreadable_constraints(rig)
        kind, label = kind_of(change.name), key_of(change.name)
        if change.before is not None or not rig.has_warehouse:
            continue
        if kind == Kind.HIDDEN and rig.warehouse.catalog.table(label) is None:
            raise InvalidInput(f"Cannot hide '{label}': the warehouse has no such table.")
        if kind in (Kind.DESCRIPTION, Kind.SCAN) and not _exists(label, rig.warehouse.catalog):
            warnings.append(f"{change.name} names no table or column of the warehouse.")
    return warnings


def check_masks(labels: Sequence[str], rig: Rig) -> None:
    """A misspelt mask would hide nothing, so it is an error."""
    for label in labels if rig.has_warehouse else ():
        if not masked_tables(label, rig.warehouse.catalog.tables):
            raise InvalidInput(f"Cannot mask '{label}': the warehouse has no such column.")


def remember_masked_columns(workspace: Workspace) -> None:
    """Notes which columns are masked now, so that the loss of any of them can be told later."""
    with Rig(Context({}), before := read_connections(workspace)) as rig:
        try:
            found = masks.found if (masks := rig.masks) else []
        except Unavailable:
            return  # The masks are as they were, or `check_masks` would have refused them.
    if tuple(found) != before.masked_before:
        with transaction.atomic():
            current = workspace.locked()
            current.sealed_connections = read_connections(current).but(masked_before=found).sealed()
            current.save(update_fields=["sealed_connections"])
        workspace.refresh_from_db()


def lost_masks(workspace: Workspace, *, by: Actor) -> list[str]:
    """Which masks have lost their columns, and what that closes."""
    require(by, Role.VIEWER, workspace, to="read its settings")
    with Rig(Context({}), read_connections(workspace)) as rig:
        try:
            return [lost.message for lost in masks.lost] if (masks := rig.masks) else []
        except Unavailable as outage:
            return [f"The masks could not be checked. {outage.message}"]


def _unreadable_constraints(rig: Rig) -> Iterator[str]:
    for text in rig.context.evaluator.constraints:
        from assay.sql.probe import parse_constraint  # Late: few workspaces state any.

        try:
            parse_constraint(text, rig.warehouse.catalog)
        except InvalidInput as error:
            yield f"Probes will ignore the constraint `{text}`. {error.message}"


def _exists(label: str, catalog: Catalog) -> bool:
    table_label, _, column = label.rpartition(".")
    table = catalog.table(table_label)
    return label == EVERY_TABLE or bool(catalog.table(label) or (table and table.column(column)))
