"""Looks at the warehouse under a context's rules, as an end user or unfiltered."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from assay.sql.catalog import Catalog
from assay.sql.rows import sample_rows
from workspaces.context.context import Context
from workspaces.context.coverage import known_coverage
from workspaces.models import Role, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require
from workspaces.queries import audited_query
from workspaces.rig import Rig
from workspaces.settings.end_users import Profile, find_profile
from workspaces.settings.store import read_connections


def whole_catalog(workspace: Workspace, *, by: Actor) -> Catalog:
    """Names and types alone, hidden tables included."""
    require(by, Role.VIEWER, workspace, to="read its catalog")
    with Rig(Context({}), read_connections(workspace)) as rig:
        return rig.warehouse.catalog


def preview_query(
    workspace: Workspace, context: Context, sql: str, *, as_user: str, by: Actor
) -> dict[str, Any]:
    with _reading(workspace, context, as_user, by) as (rig, user):
        return audited_query(workspace, rig, sql, user, by=by).sample()


def names_to_complete(workspace: Workspace, context: Context, *, by: Actor) -> list[str]:
    """The tables that a query may read, and their columns."""
    with _reading(workspace, context, "", by) as (rig, _):
        tables = rig.reader(None).catalog.tables
    columns = {column.name for table in tables for column in table.columns}
    return sorted(columns | {table.label for table in tables})


def column_values(
    workspace: Workspace, context: Context, table: str, column: str, *, as_user: str, by: Actor
) -> list[Any] | None:
    """What a scan would show the agent. None where the values cannot be listed."""
    with _reading(workspace, context, as_user, by) as (rig, user):
        values = rig.viewer(user).distinct_values(table, column)
    audit.record(workspace, by.username, "query.ran", f"Listed the values of {table}.{column}")
    return None if values is None else sample_rows([tuple(values)])[0]


@contextmanager
def _reading(
    workspace: Workspace, context: Context, as_user: str, by: Actor
) -> Iterator[tuple[Rig, Profile | None]]:
    require(by, Role.EDITOR, workspace, to="run queries")
    user = find_profile(workspace, as_user) if as_user else None
    with Rig(context, read_connections(workspace), coverage=known_coverage(workspace)) as rig:
        yield rig, user
