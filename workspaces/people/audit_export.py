"""Writes the audit log out, for someone to review elsewhere."""

from assay.files.delimited import write_rows
from workspaces.models import Organization, Role, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require, require_organization_admin

COLUMNS = ("at", "workspace", "actor", "action", "summary", "details")


def export_audit_log(place: Workspace | Organization, *, by: Actor) -> bytes:
    """As CSV, oldest first. The export is itself recorded, as the last entry."""
    if isinstance(place, Workspace):
        require(by, Role.ADMIN, place, to="export its audit log")
    else:
        require_organization_admin(by, place, to="export its audit log")
    audit.record(place, by.username, "export.audit_log", "Exported the audit log")
    entries = (
        audit.entries_of(place).order_by("pk").values_list("at", "workspace__name", *COLUMNS[2:])
    )
    rows = [
        [f"{at:%Y-%m-%dT%H:%M:%S.%f}Z", workspace or "", *words, "\n".join(details)]
        for at, workspace, *words, details in entries.iterator()
    ]
    return write_rows([COLUMNS, *rows], ",")
