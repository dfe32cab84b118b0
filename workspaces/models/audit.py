"""Who changed what."""

from django.db import models

from workspaces.models.workspaces import Organization, Workspace


class AuditEntry(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="audit_log")
    workspace = models.ForeignKey(Workspace, models.SET_NULL, null=True, related_name="audit_log")
    actor = models.CharField(max_length=150)  # A name, so that it outlives the account.
    action = models.CharField(max_length=50)
    summary = models.TextField()
    details = models.JSONField(default=list)
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.actor}: {self.summary}"
