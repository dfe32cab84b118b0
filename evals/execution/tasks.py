"""The django-q2 task that executes a run in a worker."""

from django.db import transaction

from evals.execution.executor import RunExecutor
from evals.execution.services import end_run
from evals.insights.queue import queue_insights
from evals.models import Run
from evals.runs.completion import lock_run
from evals.runs.leases import are_held, is_complete
from evals.runs.queue import enqueue
from workspaces.drafts.context import Kind
from workspaces.drafts.snapshots import read_snapshot


def execute_run(run_id: int) -> None:
    """May be delivered twice: a second executor finds the work claimed or done."""
    run = Run.objects.filter(pk=run_id, status=Run.Status.RUNNING).first()
    if run is None or is_complete(run):
        return
    if read_snapshot(run.snapshot, leaving_out=[Kind.CASE, Kind.ANSWER]).agent.is_local_only:
        _leave_to_a_command(run)
        return
    executor = RunExecutor(run, on_finish=queue_insights)
    run = executor.execute(in_a_worker=True)
    if run.is_running and (executor.has_made_way or not run.leases.exists()):
        enqueue(run, 1)  # At the back of the queue.


@transaction.atomic
def _leave_to_a_command(run: Run) -> None:
    if (run := lock_run(run)).is_running and not are_held(run):
        end_run(run, Run.Status.STOPPED, "Its command ended, and no worker runs a Python agent.")
