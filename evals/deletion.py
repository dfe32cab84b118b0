"""Deletes a workspace, with all its history."""

from django.db import transaction

from assay.errors import InvalidInput, Refused
from evals.models import Run
from workspaces.models import Job, Role, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require, require_organization_admin


@transaction.atomic
def delete_workspace(workspace: Workspace, *, confirmed_name: str, by: Actor) -> None:
    """Its audit entries stay with the organization. Its warehouse is not touched."""
    workspace = workspace.locked()
    require(by, Role.ADMIN, workspace, to="delete it")
    require_organization_admin(by, workspace.organization, to="delete a workspace")
    if confirmed_name != workspace.name:
        raise InvalidInput(f"Type the workspace's name, {workspace.name}, to delete it.")
    busy = workspace.runs.filter(status=Run.Status.RUNNING).first()
    if work := busy or workspace.jobs.filter(status=Job.Status.RUNNING).first():
        raise Refused(f"{work} is still going. Stop it, or wait for it to end.")
    summary = f"Deleted the workspace '{workspace.name}'"
    audit.record(workspace.organization, by.username, "workspace.deleted", summary)
    # Django loads what it deletes, so the bulk goes a run at a time.
    for run in workspace.runs.only("pk"):
        run.results.only("pk").delete()
    workspace.delete()
