"""Organizations, their workspaces and staff, and the end users that an agent answers for."""

import uuid

from django.conf import settings
from django.db import models


class Organization(models.Model):
    name = models.CharField(max_length=100, unique=True)
    confidential = models.BooleanField(default=False)
    require_ci = models.BooleanField(default=False)
    allow_emergency = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name


class Staff(models.Model):
    """An account's place in an organization. Its admins administer all of its workspaces."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="staff")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    is_admin = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint("organization", "user", name="one_staff_place")]

    def __str__(self) -> str:
        return f"{self.user} in {self.organization}"


class Workspace(models.Model):
    uuid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    # Unique across organizations, because commands and files name a workspace by this alone.
    name = models.CharField(max_length=100, unique=True)
    organization = models.ForeignKey(Organization, models.PROTECT, related_name="workspaces")
    sealed_connections = models.TextField(blank=True)
    ci = models.BooleanField(default=True)
    test_as = models.JSONField(default=list)
    concurrency = models.PositiveIntegerField(default=3)
    screen_run_limit = models.PositiveIntegerField(default=50)
    leniency = models.JSONField(default=dict)
    keep_traces_days = models.PositiveIntegerField(null=True)
    keep_rows_days = models.PositiveIntegerField(null=True)
    # What the pushes so far have held, which `workspaces.file.merge.Base` describes.
    synced = models.JSONField(default=dict)
    synced_amendments = models.JSONField(default=dict)
    synced_revisions = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def locked(self) -> "Workspace":
        """A fresh copy, held until the transaction ends. Changes to a workspace queue here."""
        # No join: PostgreSQL would give the organization as it was before the wait for the lock.
        return Workspace.objects.select_for_update(no_key=True).get(pk=self.pk)

    @property
    def checks_on_save(self) -> bool:
        return self.ci or self.organization.require_ci


class Role(models.IntegerChoices):
    VIEWER = 1
    EDITOR = 2
    ADMIN = 3


class Membership(models.Model):
    """A role in a workspace. It hangs on the staff place, so it ends when that does."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="memberships")
    staff = models.ForeignKey(Staff, models.CASCADE, related_name="memberships")
    role = models.PositiveSmallIntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint("workspace", "staff", name="one_membership")]

    def __str__(self) -> str:
        return f"{self.staff.user}: {self.get_role_display()} of {self.workspace}"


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
