"""The row-security check."""

from collections.abc import Mapping
from typing import Any

from assay.sql.row_security import check_rules
from workspaces.context.context import Context
from workspaces.models import Role, Workspace
from workspaces.people.access import Actor, require
from workspaces.rig import Rig
from workspaces.settings.end_users import Profile
from workspaces.settings.store import read_settings


def check_row_security(workspace: Workspace, context: Context, *, by: Actor) -> dict[str, Any]:
    """What a run of this context would find, without running its cases."""
    require(by, Role.EDITOR, workspace, to="check row security")
    settings = read_settings(workspace)
    with Rig(context, settings.connections) as rig:
        return check_rig(rig, settings.profiles)


def check_rig(rig: Rig, profiles: Mapping[str, Profile]) -> dict[str, Any]:
    problems, warnings = [], []
    if rig.rules and not rig.has_warehouse:
        problems.append("There are row-security rules, but no warehouse to try them on.")
    elif rig.rules:
        identities = {name: profile.identity for name, profile in profiles.items()}
        check = check_rules(rig.warehouse, rig.rules, identities)
        problems, warnings = list(check.problems), list(check.warnings)
    if rig.context.agent_filters_rows and not (rig.rules and profiles):
        problems.append(
            "'row_security_by: agent' needs rules and end users, or no leak can be seen."
        )
    return {"passed": not problems, "problems": problems, "warnings": warnings}
