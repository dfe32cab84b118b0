"""Runs the suite of each live version, in its environment, when the schedule says so."""

from typing import Any

from django.db import transaction

from evals.gate.rules import testers_in
from evals.models import Run
from evals.runs.allowances import live_run
from evals.runs.starting import Options, create_run
from evals.runs.subject import version_subject
from evals.runs.tasks import enqueue
from workspaces.jobs.performing import Work
from workspaces.models import Environment
from workspaces.people.access import LocalCommand
from workspaces.schedules.firing import SCHEDULER


class _Scheduler(LocalCommand):
    username = SCHEDULER


@transaction.atomic
def perform_scheduled_run(work: Work) -> dict[str, Any]:
    serving = work.job.workspace.locked().environments.filter(live__isnull=False)
    return {"runs": [run.pk for environment in serving if (run := _start(environment))]}


def _start(environment: Environment) -> Run | None:
    assert environment.live
    earlier = environment.live.runs.filter(trigger=Run.Trigger.SCHEDULE, environment=environment)
    subject = version_subject(environment.live, environment)
    if earlier.filter(status=Run.Status.RUNNING).exists() or not subject.context.cases:
        return None
    options = Options(
        as_users=testers_in(environment, subject.context, subject.profiles),
        baseline=earlier.filter(status=Run.Status.FINISHED).first() or live_run(environment),
    )
    trigger, by = Run.Trigger.SCHEDULE, _Scheduler()
    enqueue(run := create_run(environment.workspace, subject, options, trigger=trigger, by=by))
    return run
