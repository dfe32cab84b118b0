"""Runs the suite of each live version, in its environment, when the schedule says so."""

from typing import Any

from django.db import transaction

from evals.models import Run
from evals.runs.creation import RunSettings, create_run
from evals.runs.queue import enqueue
from evals.runs.target import testers_in, version_target
from evals.runs.waivers import live_run
from workspaces.accounts.access import LocalCommand
from workspaces.jobs.runner import Work
from workspaces.jobs.schedules import SCHEDULER
from workspaces.models import Environment


class _Scheduler(LocalCommand):
    username = SCHEDULER


@transaction.atomic
def perform_scheduled_run(work: Work) -> dict[str, Any]:
    serving = work.job.workspace.locked().environments.filter(live__isnull=False)
    return {"runs": [run.pk for environment in serving if (run := _start(environment))]}


def _start(environment: Environment) -> Run | None:
    assert environment.live
    earlier = environment.live.runs.filter(trigger=Run.Trigger.SCHEDULE, environment=environment)
    target = version_target(environment.live, environment)
    if earlier.filter(status=Run.Status.RUNNING).exists() or not target.context.cases:
        return None
    options = RunSettings(
        as_users=testers_in(environment, target.context, target.end_users),
        baseline=earlier.filter(status=Run.Status.FINISHED).first()
        or live_run(environment, or_earlier=True),
    )
    trigger, by = Run.Trigger.SCHEDULE, _Scheduler()
    enqueue(run := create_run(environment.workspace, target, options, trigger=trigger, by=by))
    return run
