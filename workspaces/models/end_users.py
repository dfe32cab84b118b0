"""The people an agent answers for, and the customers they belong to."""

from django.db import models

from workspaces.models.workspaces import Workspace


class Tenant(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="tenants")
    name = models.CharField(max_length=200)
    attributes = models.JSONField(default=dict)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint("workspace", "name", name="one_tenant_of_a_name")]

    def __str__(self) -> str:
        return self.name


class EndUser(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="end_users")
    name = models.CharField(max_length=200)
    tenant = models.ForeignKey(Tenant, models.RESTRICT, null=True, related_name="end_users")
    attributes = models.JSONField(default=dict)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint("workspace", "name", name="one_end_user_of_a_name")]

    def __str__(self) -> str:
        return self.name
