"""Numbered contexts, and the environments that serve them."""

from django.db import models

from workspaces.models.context import Snapshot
from workspaces.models.workspaces import Workspace


class Checks(models.TextChoices):
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    UNVERIFIED = "unverified"
    DEFERRED = "deferred"


class Version(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    snapshot = models.ForeignKey(Snapshot, models.RESTRICT, related_name="+")
    checks = models.CharField(max_length=12, choices=Checks)  # Written by the gate alone.
    note = models.TextField(blank=True)
    # What had been eased since the live version, as listed to the person who saved.
    cautions = models.JSONField(default=list)
    # The tables that each of its rules without a table covered when its checks or tests passed.
    coverage = models.JSONField(default=dict)
    saved_by = models.CharField(max_length=150)
    saved_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint("workspace", "number", name="one_version_number")]

    def __str__(self) -> str:
        return f"v{self.number}"


class Environment(models.Model):
    """A place that serves one version.

    A workspace that declares none has an implicit "production", on its own warehouse.
    """

    class State(models.TextChoices):
        IMPLICIT = "implicit"
        DECLARED = "declared"
        REMOVED = "removed"  # Kept for its history.

    PRODUCTION = "production"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="environments")
    name = models.CharField(max_length=100)
    state = models.CharField(max_length=8, choices=State)
    sealed_warehouse = models.TextField(blank=True)
    require_tests = models.BooleanField(default=True)
    test_as = models.JSONField(default=list)
    live = models.ForeignKey(Version, models.RESTRICT, null=True, related_name="live_in")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint("workspace", "name", name="one_environment_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def tests_on_deploy(self) -> bool:
        return self.require_tests or self.workspace.organization.require_ci
