from datetime import timedelta

import pytest
from django.test import TestCase
from django.utils import timezone
from django_q import scheduler
from django_q.models import OrmQ
from django_q.models import Schedule as Clock

from tests.support.api import Api, do_queued_work
from workspaces.accounts.access import LOCAL
from workspaces.jobs import schedules
from workspaces.jobs.schedules import BadCron, checked_cron, set_schedule, start_clock, switch_off


def perform_nothing(work):
    return work.job.arguments


@pytest.fixture(autouse=True)
def idle_jobs(settings):
    settings.ASSAY_JOBS = dict.fromkeys(["audit", "review"], f"{__name__}.perform_nothing")


def overdue(workspace, **arguments):
    set_schedule(workspace, "audit", "0 * * * *", arguments=arguments, by=LOCAL)
    workspace.schedules.filter(kind="audit").update(due_at=timezone.now() - timedelta(days=3))


def start_due():
    with TestCase.captureOnCommitCallbacks(execute=True):
        schedules.start_due()


def test_a_starting_worker_makes_one_job_of_all_the_missed_times(shop):
    overdue(shop, deep=True)
    start_clock()
    start_clock()
    do_queued_work()
    job = shop.jobs.get()
    assert (job.kind, job.started_by, job.result) == ("audit", "(schedule)", {"deep": True})
    assert shop.schedules.get(kind="audit").due_at > timezone.now()
    assert Clock.objects.count() == 1


def test_the_scheduler_looks_once_however_many_minutes_it_missed(shop, monkeypatch):
    monkeypatch.setattr(scheduler, "close_old_django_connections", lambda: None)
    start_clock()
    do_queued_work()
    overdue(shop)
    Clock.objects.update(next_run=timezone.now() - timedelta(minutes=10))
    scheduler.scheduler()
    assert OrmQ.objects.count() == 1
    assert timedelta() < Clock.objects.get().next_run - timezone.now() <= timedelta(minutes=1)
    do_queued_work()
    assert shop.jobs.get().status == "finished"


def test_only_reviews_are_on_by_default_and_off_stays_off(shop):
    start_due()
    assert [(each.kind, each.is_on) for each in shop.schedules.all()] == [("review", True)]
    switch_off(shop, "review", by=LOCAL)
    start_due()
    assert (shop.schedules.get().is_on, shop.jobs.count()) == (False, 0)


def test_a_job_under_way_is_not_doubled(shop):
    overdue(shop)
    shop.jobs.create(kind="audit", status="running")
    start_due()
    assert (shop.jobs.count(), OrmQ.objects.count()) == (1, 0)


def test_of_two_workers_that_find_a_schedule_due_one_starts_it(shop):
    overdue(shop)
    seen_by_the_slower = shop.schedules.get()
    start_due()
    do_queued_work()
    schedules._fire(seen_by_the_slower)
    assert shop.jobs.count() == 1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "this has 0"),
        ("0 0 3 * * *", "this has 6"),
        ("61 3 * * *", "'61' is no minute"),
        ("0 3 * * funday", "'funday' is no day of the week"),
        ("R 3 * * *", "'R' is no minute"),
        ("0 0 30 2 *", "never comes"),
    ],
)
def test_a_bad_cron_line_is_refused_with_its_fault(line, words):
    with pytest.raises(BadCron, match=words):
        checked_cron(line)


def test_an_editor_sets_and_switches_off_a_schedule_over_the_api(shop, cast):
    ed, vera, path = Api(cast.ed), Api(cast.vera), "schedules/audit/"
    assert vera.refusal("PUT", path, {"cron": "@daily"})[0] == 403
    assert ed.refusal("PUT", path, {"cron": "daily"}) == (400, "invalid_cron")
    assert ed.refusal("GET", "schedules/lunch/")[0] == 404
    assert ed("PUT", path, {"cron": " 30  4 * * * "})["due_at"][11:16] == "04:30"
    ed("DELETE", path)
    listed = [(each["kind"], each["cron"], each["on"]) for each in vera("GET", "schedules/")]
    assert listed == [("audit", "30 4 * * *", False), ("review", "0 3 * * *", True)]
