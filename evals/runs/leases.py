"""Which driver works on which result. Call these with the run locked."""

import os
import socket
import uuid
from datetime import datetime, timedelta

import psutil
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from evals.models import Lease, Result, Run
from evals.models.runs import PENDING

LEASE = timedelta(seconds=15)


def new_holder() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:8]}"


def claim(run: Run, holder: str, most: int) -> list[Result]:
    """Up to `most` pending results, as the run's concurrency over all its drivers allows."""
    now = timezone.now()
    leases = dict(run.leases.values_list("result_id", "until"))
    if expired := [result_id for result_id, until in leases.items() if until < now]:
        Result.objects.filter(pk__in=expired).update(lost_claims=F("lost_claims") + 1)
        Lease.objects.filter(pk__in=expired).delete()
    held = leases.keys() - expired
    room = min(most, run.concurrency - len(held))
    if room <= 0:
        return []
    results = list(run.results.filter(outcome=PENDING).exclude(pk__in=held)[:room])
    Lease.objects.bulk_create(
        Lease(result=result, run=run, holder=holder, until=now + LEASE) for result in results
    )
    return results


def are_held(run: Run) -> bool:
    return run.leases.filter(until__gte=timezone.now()).exists()


def renew(run: Run, holder: str) -> None:
    run.heartbeat_at = timezone.now()
    run.leases.filter(holder=holder).update(until=run.heartbeat_at + LEASE)


def silent_since() -> datetime:
    """A running run with no heartbeat after this has no driver."""
    return timezone.now() - LEASE


@transaction.atomic
def free_leases_of_the_dead(run: Run, *, blame_cases: bool = True) -> bool:
    """Saves the wait for a driver on this host whose process is gone. Returns whether any was."""
    drivers = run.locked().drivers
    holders = {*drivers, *run.leases.values_list("holder", flat=True)}
    if not (gone := [holder for holder in holders if _is_dead(holder)]):
        return False
    run.drivers = {name: at for name, at in drivers.items() if name not in gone}
    run.save(update_fields=["drivers"])
    dead = run.leases.filter(holder__in=gone)
    if blame_cases:
        Result.objects.filter(lease__in=dead).update(lost_claims=F("lost_claims") + 1)
    dead.delete()
    return True


def _is_dead(holder: str) -> bool:
    host, pid, _ = holder.rsplit(":", 2)
    if host != socket.gethostname():
        return False
    try:
        return bool(psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True
