"""Checks the tables and columns that a context names against the catalog."""

from collections.abc import Iterator, Sequence

from assay.errors import InvalidInput
from assay.sql.catalog import Catalog
from workspaces.context.context import EVERY_TABLE, Kind, key_of, kind_of
from workspaces.context.diff import Change
from workspaces.rig import Rig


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
        holder, _, column = label.rpartition(".")
        tables = rig.warehouse.catalog.tables
        named = (each for each in tables if holder in ("", "*") or each.is_called(holder))
        if not any(table.column(column) for table in named):
            raise InvalidInput(f"Cannot mask '{label}': the warehouse has no such column.")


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
