"""Hands runs to django-q2, and back to it when their driver is gone."""

from django.db import transaction
from django.utils import timezone
from django_q.tasks import async_task

from evals.insights.queue import queue_insights
from evals.models import Run
from evals.runs.completion import end_run, lock_run
from evals.runs.executor import RunExecutor
from evals.runs.leases import (
    are_held,
    free_leases_of_the_dead,
    is_complete,
    needs_another,
    silent_since,
    wanted,
)
from workspaces.drafts.context import Kind
from workspaces.drafts.snapshots import read_snapshot


def enqueue(run: Run, drivers: int | None = None) -> None:
    Run.objects.filter(pk=run.pk).update(queued_at=timezone.now())
    for _ in range(drivers or wanted(run)):
        transaction.on_commit(lambda: async_task(f"{__name__}.drive_run", run.pk))


def drive_run(run_id: int) -> None:
    """May be delivered twice: a second driver finds the work claimed or done."""
    run = Run.objects.filter(pk=run_id, status=Run.Status.RUNNING).first()
    if run is None or is_complete(run):
        return
    if read_snapshot(run.snapshot, leaving_out=[Kind.CASE, Kind.ANSWER]).agent.is_local_only:
        _leave_to_a_command(run)
        return
    driver = RunExecutor(run, on_finish=queue_insights)
    run = driver.execute(in_a_worker=True)
    if run.is_running and (driver.has_made_way or not run.leases.exists()):
        enqueue(run, 1)  # At the back of the queue.


@transaction.atomic
def _leave_to_a_command(run: Run) -> None:
    if (run := lock_run(run)).is_running and not are_held(run):
        end_run(run, Run.Status.STOPPED, "Its command ended, and no worker runs a Python agent.")


def revive_runs(*, blame_cases: bool = True) -> None:
    for run in Run.objects.filter(status=Run.Status.RUNNING):
        lost_its_driver = free_leases_of_the_dead(run, blame_cases=blame_cases)
        due = Run.objects.filter(pk=run.pk)
        if not lost_its_driver:
            due = due.filter(heartbeat_at__lt=silent_since())
        # The new heartbeat keeps other supervisors from queueing it too.
        if due.update(heartbeat_at=timezone.now()):
            enqueue(run)
        elif needs_another(run):
            enqueue(run, 1)
