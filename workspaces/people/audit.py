"""The audit log."""

from collections.abc import Iterable

from django.db.models import QuerySet

from assay.logs import log_event
from workspaces.models import AuditEntry, Organization, Workspace


def record(
    place: Workspace | Organization,
    actor: str,
    action: str,
    summary: str,
    details: Iterable[object] = (),
) -> None:
    """Call it in the transaction that makes the change."""
    workspace = place if isinstance(place, Workspace) else None
    log_event(action, actor=actor, place=place.name)
    AuditEntry.objects.create(
        organization_id=workspace.organization_id if workspace else place.pk,
        workspace=workspace,
        actor=actor,
        action=action,
        summary=summary,
        details=[str(detail) for detail in details],
    )


def entries_of(place: Workspace | Organization) -> QuerySet[AuditEntry]:
    """What happened before a move stays with the organization that it happened in."""
    if isinstance(place, Workspace):
        return place.audit_log.filter(organization=place.organization_id)
    return place.audit_log.all()
