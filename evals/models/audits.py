"""What an audit of the suite found."""

from django.db import models

from workspaces.models import Job


class Flaw(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="flaws", db_index=False)
    key = models.CharField(max_length=200)
    case_digest = models.CharField(max_length=64)  # A flaw says nothing of a case edited since.
    question = models.TextField()
    kind = models.CharField(max_length=30)
    detail = models.TextField()
    sql = models.TextField(blank=True)
    others = models.JSONField(default=list)

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["job", "key"])]

    def __str__(self) -> str:
        return f"{self.key}: {self.kind}"
