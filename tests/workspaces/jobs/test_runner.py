from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from workspaces.jobs.runner import perform_job
from workspaces.models import Job


def loses_the_database_once(work):
    if work.job.claims == 1:
        raise OperationalError
    return "done"


@pytest.mark.django_db(transaction=True)
def test_a_job_outlives_a_restart_of_the_database(shop, settings):
    settings.ASSAY_JOBS = {"audit": f"{__name__}.loses_the_database_once"}
    job = shop.jobs.create(kind="audit")
    perform_job(job.pk)
    Job.objects.update(heartbeat_at=timezone.now() - timedelta(seconds=16))
    perform_job(job.pk)
    job.refresh_from_db()
    assert (job.status, job.result) == ("finished", "done")
