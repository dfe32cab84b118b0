"""Writes the audit log. Call it in the transaction that makes the change."""

from collections.abc import Iterable

from workspaces.models import AuditEntry, Organization, Workspace


def record(
    place: Workspace | Organization,
    actor: str,
    action: str,
    summary: str,
    details: Iterable[object] = (),
) -> None:
    workspace = place if isinstance(place, Workspace) else None
    AuditEntry.objects.create(
        organization_id=workspace.organization_id if workspace else place.pk,
        workspace=workspace,
        actor=actor,
        action=action,
        summary=summary,
        details=[str(detail) for detail in details],
    )
