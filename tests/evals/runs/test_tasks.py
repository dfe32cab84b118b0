from datetime import timedelta

import pytest
from django.utils import timezone
from django_q.models import OrmQ

from evals.execution.executor import MOST_LOST_CLAIMS
from evals.execution.tasks import execute_run
from evals.models import Lease
from evals.runs.creation import RunSettings, create_run
from evals.runs.queue import revive_runs
from evals.runs.target import draft_target
from tests.support.commands import assay
from workspaces.accounts.access import LOCAL
from workspaces.models import Trace


@pytest.fixture
def run(shop):
    return create_run(shop, draft_target(shop), RunSettings(), trigger="manual", by=LOCAL)


def lease_first_case(run, seconds):
    until = timezone.now() + timedelta(seconds=seconds)
    Lease.objects.create(run=run, result=run.results.first(), holder="far:1:a", until=until)


def executed(run):
    execute_run(run.pk)
    return [result.reason for result in run.results.all()]


def test_a_task_delivered_again_asks_nothing(run):
    assert executed(run) == executed(run) == ["match", "match"]
    assert Trace.objects.count() == 2


@pytest.mark.parametrize(("seconds", "first"), [(60, ""), (-1, "match")])
def test_another_executors_case_is_taken_only_once_its_lease_is_over(seconds, first, run):
    lease_first_case(run, seconds)
    assert executed(run) == [first, "match"]


def test_an_executor_that_cannot_start_leaves_the_run_to_one_that_did(run, tmp_path):
    lease_first_case(run, 60)
    (tmp_path / "shop.sqlite").unlink()
    assert executed(run) == ["", ""]
    assert run.leases.count() == 1


def test_a_case_that_keeps_killing_workers_becomes_an_error(run):
    run.results.filter(case_key="orders").update(lost_claims=MOST_LOST_CLAIMS - 1)
    lease_first_case(run, -1)
    assert executed(run) == ["internal_error", "match"]


def test_a_silent_run_is_queued_again_once(run, shop, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        revive_runs()
        shop.runs.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
        revive_runs()
        revive_runs()
    assert OrmQ.objects.count() == 1


def test_the_list_of_runs_points_out_one_that_nothing_executes(run, shop):
    assert "--resume" not in assay("runs", "shop").out
    shop.runs.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
    assert f"--resume {run.pk}" in assay("runs", "shop").out
