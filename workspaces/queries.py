"""Queries that staff run by hand, through the same door as the agent's."""

from assay.sql.literals import without_unknown_literals
from assay.sql.rows import Rows, storable
from assay.wording import counted
from workspaces.context.context import Kind
from workspaces.context.coverage import known_coverage
from workspaces.context.draft import read_draft
from workspaces.models import Role, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require
from workspaces.rig import Rig
from workspaces.settings.end_users import Profile, find_profile
from workspaces.settings.store import read_connections

LOGGED_CHARACTERS = 10_000


def draft_rig(workspace: Workspace) -> Rig:
    """Enough of the draft to read the warehouse as the agent would."""
    draft = read_draft(workspace, leaving_out=[Kind.CASE, Kind.ANSWER])
    return Rig(draft, read_connections(workspace), coverage=known_coverage(workspace))


def audited_query(
    workspace: Workspace, rig: Rig, sql: str, user: Profile | None, *, by: Actor
) -> Rows:
    """Records the query, whether or not it runs, and never a row."""
    outcome = "which did not run"
    try:
        rows = rig.viewer(user).query(sql)
        outcome = f"which returned {counted(len(rows.rows), 'row')}"
        return rows
    finally:
        logged = storable(sql[:LOGGED_CHARACTERS])
        if not rig.connections.store_values:
            logged = without_unknown_literals(logged, rig.written_text())
        summary = f"Ran a query {f'as {user.name}' if user else 'unfiltered'}, {outcome}"
        audit.record(workspace, by.username, "query.ran", summary, [logged])


def run_query(workspace: Workspace, sql: str, *, as_user: str | None = None, by: Actor) -> Rows:
    require(by, Role.EDITOR, workspace, to="run queries")
    user = None if as_user is None else find_profile(workspace, as_user)
    with draft_rig(workspace) as rig:
        return audited_query(workspace, rig, sql, user, by=by)
