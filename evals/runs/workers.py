"""Whether any worker is alive to take a queued run."""

import os
import socket

from django.conf import settings
from django.utils import timezone

from evals.models import Worker
from evals.runs.leases import silent_since


def own_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def report_alive(name: str) -> None:
    if not Worker.objects.filter(name=name).update(seen_at=timezone.now()):
        Worker.objects.filter(seen_at__lt=silent_since()).delete()
        cores = min(os.cpu_count() or 1, settings.ASSAY_WORKERS)
        Worker.objects.create(name=name, seen_at=timezone.now(), cores=cores)


def sign_off(name: str) -> None:
    Worker.objects.filter(name=name).delete()


def any_worker_is_alive() -> bool:
    return Worker.objects.filter(seen_at__gte=silent_since()).exists()
