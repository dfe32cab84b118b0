"""Deletes a workspace, with all its history."""

from django.db import transaction

from assay.core.errors import InvalidInput, Refused
from evals.models import Run
from workspaces.accounts import audit_log
from workspaces.accounts.access import Actor, require, require_organization_admin
from workspaces.models import Job, Role, Workspace

BATCH = 2000


def delete_workspace(workspace: Workspace, *, confirmed_name: str, by: Actor) -> None:
    """Its audit entries stay with the organization. Its warehouse is not touched.

    The bulk goes in many short transactions, since on SQLite one long one would stop every other
    workspace. If that is interrupted, deleting again finishes it.
    """
    _begin(workspace, confirmed_name, by)
    for rows in (workspace.results, workspace.traces):
        while ids := list(rows.order_by().values_list("pk", flat=True)[:BATCH]):
            rows.filter(pk__in=ids).only("pk").delete()
    with transaction.atomic():
        workspace.locked().delete()


@transaction.atomic
def _begin(workspace: Workspace, confirmed_name: str, by: Actor) -> None:
    workspace = workspace.locked()
    require(by, Role.ADMIN, workspace, to="delete it")
    require_organization_admin(by, workspace.organization, to="delete a workspace")
    if confirmed_name != workspace.name:
        raise InvalidInput(f"Type the workspace's name, {workspace.name}, to delete it.")
    busy = workspace.runs.filter(status=Run.Status.RUNNING).first()
    if work := busy or workspace.jobs.filter(status=Job.Status.RUNNING).first():
        raise Refused(f"{work} is still going. Stop it, or wait for it to end.")
    # It stops answering, and leaves its members' lists, before its history starts to go.
    workspace.environments.update(live=None)
    workspace.memberships.all().delete()
    summary = f"Deleted the workspace '{workspace.name}'"
    audit_log.record(workspace.organization, by.username, "workspace.deleted", summary)
