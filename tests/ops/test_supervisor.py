from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone
from django_q.models import OrmQ

from assay.ops import supervisor


@pytest.mark.django_db
def test_a_round_queues_a_job_whose_worker_died(shop, django_capture_on_commit_callbacks):
    long_ago = timezone.now() - timedelta(minutes=5)
    shop.jobs.create(kind="grading", status="running", heartbeat_at=long_ago)
    watcher = supervisor.Supervisor()
    watcher._cluster, watcher._name = Mock(), "here:1"
    with django_capture_on_commit_callbacks(execute=True):
        watcher._watch()
    assert (shop.jobs.get().status, OrmQ.objects.count()) == ("queued", 1)
