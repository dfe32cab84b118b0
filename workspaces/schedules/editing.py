"""Reads, sets and switches off a workspace's schedules."""

from typing import Any

from django.db import transaction

from workspaces.models import Role, Schedule, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require
from workspaces.schedules.cron import checked_cron, next_time
from workspaces.schedules.kinds import default_timing, schedulable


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
        audit.record(workspace, by.username, "schedule.changed", summary)
    return schedule


def switch_off(workspace: Workspace, kind: str, *, by: Actor) -> Schedule:
    return set_schedule(workspace, kind, on=False, by=by)
