"""Queries that staff run by hand, through the same door as the agent's."""

from assay.sql.rows import Rows
from workspaces.context.context import Kind
from workspaces.context.draft import read_draft
from workspaces.models import Role, Workspace
from workspaces.people.access import Actor, require
from workspaces.rig import Rig
from workspaces.settings.end_users import find_profile
from workspaces.settings.store import read_connections


def draft_rig(workspace: Workspace) -> Rig:
    """Enough of the draft to read the warehouse as the agent would."""
    draft = read_draft(workspace, leaving_out=[Kind.CASE, Kind.ANSWER])
    return Rig(draft, read_connections(workspace))


def run_query(workspace: Workspace, sql: str, *, as_user: str | None = None, by: Actor) -> Rows:
    require(by, Role.EDITOR, workspace, to="run queries")
    user = None if as_user is None else find_profile(workspace, as_user)
    with draft_rig(workspace) as rig:
        return rig.reader(user).query(sql)
