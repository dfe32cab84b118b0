"""The drivers that share one run: how many there are, and when one should make way."""

import math
from datetime import timedelta

from django.db.models import Sum
from django.utils import timezone
from django_q.models import OrmQ

from evals.models import Run, Worker
from evals.runs.leases import silent_since
from workspaces.models import Job

CASES_FOR_A_DRIVER = 200  # With fewer, starting another costs more than it saves.
THREADS_FOR_A_DRIVER = 2
FAIR_TURN = timedelta(seconds=30)
PICKUP = timedelta(seconds=2)  # An idle worker takes a task sooner than this.


def wanted(run: Run) -> int:
    """One interpreter uses one core, so a large run may have a driver for each."""
    most = min(run.total // CASES_FOR_A_DRIVER, run.concurrency // THREADS_FOR_A_DRIVER)
    if most <= 1:
        return 1
    alive = Worker.objects.filter(seen_at__gte=silent_since())
    return max(1, min(most, alive.aggregate(cores=Sum("cores", default=0))["cores"]))


def is_complete(run: Run) -> bool:
    return len(_alive(run)) >= wanted(run)


def needs_another(run: Run) -> bool:
    """A worker may have joined, or a busy one may sit on the task: each takes some in advance."""
    now = timezone.now()
    is_due = run.queued_at and run.queued_at < now - PICKUP and run.pending > run.concurrency
    return bool(is_due and not is_complete(run) and not OrmQ.objects.filter(lock__lte=now).exists())


def _alive(run: Run) -> dict[str, float]:
    return {name: at for name, at in run.drivers.items() if at > silent_since().timestamp()}


def report(run: Run, holder: str) -> None:
    """Call this and `leave` with the run locked, and then save its `drivers`."""
    run.drivers = _alive(run) | {holder: timezone.now().timestamp()}


def leave(run: Run, holder: str) -> None:
    run.drivers = {name: at for name, at in run.drivers.items() if name != holder}


def share(run: Run) -> int:
    """How many results one driver may hold."""
    return math.ceil(run.concurrency / max(1, len(run.drivers)))


def should_make_way(run: Run, driven_for: timedelta) -> bool:
    """For a waiting gate at once. For other work, a sole driver first has a fair turn."""
    now = timezone.now()
    undriven = Run.objects.filter(status=Run.Status.RUNNING, drivers={}).exclude(pk=run.pk)
    waiting = undriven.filter(queued_at__lt=now - PICKUP)
    if not run.is_gate and waiting.filter(trigger__in=Run.GATE_TRIGGERS).exists():
        return True
    jobs = Job.objects.filter(status=Job.Status.QUEUED, heartbeat_at__lt=now - PICKUP)
    is_spare = len(run.drivers) > 1 or driven_for > FAIR_TURN
    return is_spare and (waiting.exists() or jobs.exists())
