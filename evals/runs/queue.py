"""Hands runs to django-q2, and back to it when their executor is gone."""

from django.db import transaction
from django.utils import timezone
from django_q.tasks import async_task

from evals.models import Run
from evals.runs.leases import (
    free_leases_of_the_dead,
    needs_another,
    silent_since,
    wanted,
)

TASK = "evals.execution.tasks.execute_run"


def enqueue(run: Run, executors: int | None = None) -> None:
    Run.objects.filter(pk=run.pk).update(queued_at=timezone.now())
    for _ in range(executors or wanted(run)):
        transaction.on_commit(lambda: async_task(TASK, run.pk))


def revive_runs(*, blame_cases: bool = True) -> None:
    for run in Run.objects.filter(status=Run.Status.RUNNING):
        lost_its_executor = free_leases_of_the_dead(run, blame_cases=blame_cases)
        due = Run.objects.filter(pk=run.pk)
        if not lost_its_executor:
            due = due.filter(heartbeat_at__lt=silent_since())
        # The new heartbeat keeps other supervisors from queueing it too.
        if due.update(heartbeat_at=timezone.now()):
            enqueue(run)
        elif needs_another(run):
            enqueue(run, 1)
