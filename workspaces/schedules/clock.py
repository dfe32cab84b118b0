"""The one django-q2 schedule, which looks each minute for what is due."""

from django_q.models import Schedule
from django_q.tasks import async_task

from workspaces.schedules.cron import next_time

TASK = "workspaces.schedules.firing.start_due"
EACH_MINUTE = "* * * * *"
# Names are not unique in django-q2, so a fixed id keeps workers that start together from making
# two. No sequence hands out 0.
CLOCK_ID = 0


def start_clock() -> None:
    """Called as a worker starts. What fell due while none ran is started at once."""
    clock = {
        "name": "Start the jobs that are due",
        "func": TASK,
        "schedule_type": Schedule.CRON,
        "cron": EACH_MINUTE,
        "next_run": next_time(EACH_MINUTE),
    }
    Schedule.objects.update_or_create(pk=CLOCK_ID, defaults=clock)
    async_task(TASK)
