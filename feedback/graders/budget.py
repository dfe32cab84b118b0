"""What a workspace may spend in a day on grading sampled traces."""

from django.db.models import Count, Q, Sum
from django.utils import timezone

from feedback.models import Grading, Sampling
from workspaces.models import Workspace


def sampling_of(workspace: Workspace) -> Sampling:
    return Sampling.objects.filter(workspace=workspace).first() or Sampling(workspace=workspace)


def spent_today(workspace: Workspace) -> float | None:
    """None where a grading's cost is unknown."""
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    today = workspace.gradings.filter(trigger=Grading.Trigger.SAMPLED, ended_at__gte=midnight)
    sums = today.aggregate(
        spent=Sum("record__cost_usd", default=0.0),
        unknown=Count("pk", filter=Q(record__cost_usd__isnull=True)),
    )
    return None if sums["unknown"] else float(sums["spent"])


def budget_is_spent(workspace: Workspace) -> bool:
    """A budget that cannot be counted cannot be kept, so that counts as spent too."""
    spent = spent_today(workspace)
    return spent is None or spent >= sampling_of(workspace).daily_budget_usd
