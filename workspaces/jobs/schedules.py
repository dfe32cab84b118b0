"""Schedules of jobs: reading and setting them, and starting the jobs that are due."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from croniter import CroniterBadDateError, croniter
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django_q.models import Schedule as ClusterSchedule
from django_q.tasks import async_task

from assay.core.errors import InvalidInput, NotFound
from workspaces.accounts import audit_log
from workspaces.accounts.access import Actor, require
from workspaces.jobs.queue import enqueue_job
from workspaces.models import Job, Role, Schedule, Workspace

LONGEST_LINE = 100
FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day of the month": "1 to 31",
    "month": "1 to 12, or JAN to DEC",
    "day of the week": "0 to 7, or SUN to SAT",
}
SHORTHANDS = ("@hourly", "@daily", "@weekly", "@monthly", "@yearly")
SCHEDULER = "(schedule)"  # Who started a scheduled job. No account can have this name.
TASK = "workspaces.jobs.schedules.start_due"
EACH_MINUTE = "* * * * *"
# Names are not unique in django-q2, so a fixed id keeps workers that start together from making
# two. No sequence hands out 0.
CLOCK_ID = 0


class BadCron(InvalidInput):
    code = "invalid_cron"


def checked_cron(line: str) -> str:
    """The line with single spaces. Raises BadCron, naming the field that is at fault."""
    parts = line.split()
    cron = " ".join(parts)
    if len(cron) > LONGEST_LINE:
        raise BadCron(f"A cron line may have up to {LONGEST_LINE} characters.")
    if cron in SHORTHANDS:
        return cron
    if len(parts) != len(FIELDS):
        raise BadCron(
            f"A cron line has five fields ({', '.join(FIELDS)}), and this has {len(parts)}. "
            "For every day at 03:00, write 0 3 * * *"
        )
    for position, (name, allowed) in enumerate(FIELDS.items()):
        alone = ["*"] * len(FIELDS)
        alone[position] = part = parts[position]
        # croniter's R would draw another random time whenever the line is read.
        if not part.isascii() or part[0] in "rR" or not croniter.is_valid(" ".join(alone)):
            raise BadCron(f"'{part}' is no {name} in a cron line. Use {allowed}, or *.")
    try:
        next_time(cron)
    except CroniterBadDateError:
        raise BadCron(f"The cron line '{cron}' names a date that never comes.") from None
    except ValueError as error:
        raise BadCron(f"The cron line '{cron}' cannot be read: {error}") from None
    return cron


def next_time(cron: str) -> datetime:
    return croniter(cron, timezone.localtime()).get_next(datetime)


@dataclass(frozen=True)
class Timing:
    """What a workspace has until someone changes it."""

    cron: str
    is_on: bool = False


DEFAULTS = {
    "audit": Timing("0 5 * * MON"),
    "review": Timing("0 3 * * *", is_on=True),
    "scheduled_run": Timing("0 6 * * *"),
}


def schedulable() -> dict[str, Timing]:
    return {kind: timing for kind, timing in DEFAULTS.items() if kind in settings.ASSAY_JOBS}


def default_timing(kind: str) -> Timing:
    kinds = schedulable()
    if kind not in kinds:
        raise NotFound(f"There is no schedule of the kind '{kind}'. There are: {', '.join(kinds)}.")
    return kinds[kind]


def read_schedule(workspace: Workspace, kind: str) -> Schedule:
    """The stored schedule, or else the kind's default."""
    default = default_timing(kind)
    return workspace.schedules.filter(kind=kind).first() or Schedule(
        workspace=workspace,
        kind=kind,
        cron=default.cron,
        due_at=next_time(default.cron) if default.is_on else None,
    )


def read_schedules(workspace: Workspace) -> list[Schedule]:
    return [read_schedule(workspace, kind) for kind in schedulable()]


@transaction.atomic
def set_schedule(
    workspace: Workspace,
    kind: str,
    cron: str | None = None,
    *,
    on: bool = True,
    arguments: dict[str, Any] | None = None,
    by: Actor,
) -> Schedule:
    """A `cron` or `arguments` of None stays as it is."""
    require(by, Role.EDITOR, workspace, to="change a schedule")
    schedule = read_schedule(workspace.locked(), kind)
    cron = schedule.cron if cron is None else checked_cron(cron)
    arguments = schedule.arguments if arguments is None else arguments
    if (cron, on, arguments) != (schedule.cron, schedule.is_on, schedule.arguments):
        schedule.cron, schedule.arguments = cron, arguments
        schedule.due_at = next_time(cron) if on else None
        schedule.save()
        name = f"the schedule of {kind.replace('_', ' ')}s"
        summary = f"Set {name} to {cron}" if on else f"Switched off {name}"
        audit_log.record(workspace, by.username, "schedule.changed", summary)
    return schedule


def switch_off(workspace: Workspace, kind: str, *, by: Actor) -> Schedule:
    return set_schedule(workspace, kind, on=False, by=by)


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


def start_clock() -> None:
    """Called as a worker starts. What fell due while none ran is started at once."""
    clock = {
        "name": "Start the jobs that are due",
        "func": TASK,
        "schedule_type": ClusterSchedule.CRON,
        "cron": EACH_MINUTE,
        "next_run": next_time(EACH_MINUTE),
    }
    ClusterSchedule.objects.update_or_create(pk=CLOCK_ID, defaults=clock)
    async_task(TASK)
