"""What the audit logs of a workspace and of an organization share."""

from django.db.models import Q, QuerySet

from workspaces.models import AuditEntry


def matching(entries: QuerySet[AuditEntry], words: str) -> QuerySet[AuditEntry]:
    if not (words := words.strip()[:200]):
        return entries
    return entries.filter(
        Q(actor__icontains=words) | Q(summary__icontains=words) | Q(details__icontains=words)
    )
