"""When a workspace's jobs of one kind start by themselves."""

from django.db import models

from workspaces.models.workspaces import Workspace


class Schedule(models.Model):
    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="schedules", db_index=False
    )
    kind = models.CharField(max_length=30)  # Of the jobs that it starts.
    cron = models.CharField(max_length=100)  # Kept while the schedule is off.
    arguments = models.JSONField(default=dict)  # Of each job.
    due_at = models.DateTimeField(null=True, db_index=True)  # Null while it is off.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "kind"], name="one_schedule_of_a_kind")
        ]

    def __str__(self) -> str:
        return f"{self.kind} at {self.cron}"

    @property
    def is_on(self) -> bool:
        return self.due_at is not None
