"""The catalog as the agent sees it: with descriptions and scanned values, less hidden tables."""

from typing import Any

from assay.sql.catalog import Column, Table
from assay.sql.errors import QueryError
from assay.sql.masking import MaskedReader
from assay.sql.rows import json_cell
from workspaces.context.context import EVERY_TABLE
from workspaces.models import Role, Workspace
from workspaces.people.access import Actor, require
from workspaces.queries import draft_rig
from workspaces.settings.end_users import find_profile


def catalog_document(
    workspace: Workspace, *, as_user: str | None = None, by: Actor
) -> dict[str, Any]:
    require(by, Role.EDITOR, workspace, to="scan the warehouse")
    user = None if as_user is None else find_profile(workspace, as_user)
    with draft_rig(workspace) as rig:
        reader, context = rig.viewer(user), rig.context
        described = {label.casefold(): text for label, text in context.descriptions.items()}
        scanned = {label.casefold() for label in context.scanned}
        tables = [_table(table, described, scanned, reader) for table in reader.catalog.tables]
    return {"tables": tables, "hidden": context.hidden_tables}


def key_words(table: Table, column: Column) -> str:
    keys = ["primary key"] if column.name in table.primary_key else []
    keys += [f"→ {key.table}" for key in table.foreign_keys if column.name in key.columns]
    return ", ".join(keys)


def _table(
    table: Table, described: dict[str, str], scanned: set[str], reader: MaskedReader
) -> dict[str, Any]:
    columns = []
    for column in table.columns:
        label = f"{table.label}.{column.name}".casefold()
        is_scanned = scanned & {EVERY_TABLE, table.label.casefold(), label}
        columns.append(
            {
                "name": column.name,
                "type": column.type,
                "nullable": column.nullable,
                "key": key_words(table, column),
                "description": described.get(label, column.comment),
                "values": scanned_values(reader, table, column) if is_scanned else [],
            }
        )
    return {
        "name": table.label,
        "view": table.is_view,
        "description": described.get(table.label.casefold(), table.comment),
        "columns": columns,
    }


def scanned_values(reader: MaskedReader, table: Table, column: Column) -> list[Any]:
    try:
        return [
            json_cell(value) for value in reader.distinct_values(table.label, column.name) or ()
        ]
    except QueryError:
        return []  # Such as a type that has no order. The agent is shown none either.
