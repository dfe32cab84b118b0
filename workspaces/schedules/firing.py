"""Starts the jobs that are due. django-q2's scheduler calls `start_due` every minute."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from workspaces.jobs.queue import enqueue_job
from workspaces.models import Job, Schedule, Workspace
from workspaces.schedules.cron import next_time
from workspaces.schedules.editing import read_schedule
from workspaces.schedules.kinds import schedulable

SCHEDULER = "(schedule)"  # Who started a scheduled job. No account can have this name.


def start_due() -> None:
    kinds = schedulable()
    for kind in (kind for kind, default in kinds.items() if default.is_on):
        lacking = Workspace.objects.exclude(schedules__kind=kind)
        defaults = [read_schedule(workspace, kind) for workspace in lacking]
        Schedule.objects.bulk_create(defaults, ignore_conflicts=True)
    due = Schedule.objects.filter(kind__in=kinds, due_at__lte=timezone.now())
    for schedule in list(due.select_related("workspace")):
        _fire(schedule)


@transaction.atomic
def sole_job(
    workspace: Workspace, kind: str, arguments: dict[str, Any], *, started_by: str
) -> tuple[Job, bool]:
    """A new job, not yet queued, and True; or the one of this kind that is open, and False."""
    jobs = workspace.locked().jobs
    if current := jobs.filter(kind=kind, status__in=Job.OPEN).first():
        return current, False
    return jobs.create(kind=kind, arguments=arguments, started_by=started_by), True


@transaction.atomic
def _fire(schedule: Schedule) -> None:
    try:
        workspace = schedule.workspace.locked()
    except Workspace.DoesNotExist:
        return
    # Another worker, or an edit, may have come first. The next time is counted from now, so that
    # all the times missed during downtime make one job.
    unchanged = Schedule.objects.filter(pk=schedule.pk, due_at=schedule.due_at)
    if unchanged.update(due_at=next_time(schedule.cron)):
        job, is_new = sole_job(workspace, schedule.kind, schedule.arguments, started_by=SCHEDULER)
        if is_new:
            enqueue_job(job)
