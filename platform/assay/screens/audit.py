"""What the audit logs of a workspace and of an organization share."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpResponse

from workspaces.models import AuditEntry, Organization, Workspace
from workspaces.people.audit_export import export_audit_log


def exported(place: Workspace | Organization, *, by: User) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="audit-log.csv"'}
    return HttpResponse(export_audit_log(place, by=by), "text/csv", headers=headers)


def matching(entries: QuerySet[AuditEntry], words: str) -> QuerySet[AuditEntry]:
    if not (words := words.strip()[:200]):
        return entries
    return entries.filter(
        Q(actor__icontains=words) | Q(summary__icontains=words) | Q(details__icontains=words)
    )
