"""What a probe ended with. Results point to it, and it stands in for the same probe for a while."""

from django.db import models
from django.utils import timezone

from workspaces.models import Workspace


class StoredProbe(models.Model):
    FOUND = "found"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=64, blank=True)  # Empty where it must not be used again.
    outcome = models.CharField(max_length=15)
    content = models.JSONField()
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["workspace", "key"])]

    def __str__(self) -> str:
        return str(self.content["summary"])

    @property
    def is_find(self) -> bool:
        return self.outcome == StoredProbe.FOUND
