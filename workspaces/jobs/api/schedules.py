"""API routes for schedules."""

from django.conf import settings
from django.urls import path

from assay.schemas.workspaces import Schedule, ScheduleChange
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from workspaces import models
from workspaces.jobs.schedules import read_schedule, read_schedules, set_schedule, switch_off
from workspaces.models import Role


class SchedulesRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> list[Schedule]:
        """List the schedule of each kind of job that can have one."""
        return [_present(schedule) for schedule in read_schedules(self.workspace)]


class ScheduleRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> Schedule:
        """Read a schedule, and when it is next due."""
        return _present(read_schedule(self.workspace, self.kwargs["kind"]))

    @operation(Role.EDITOR)
    def put(self, body: ScheduleChange) -> Schedule:
        """Set a schedule."""
        kind = self.kwargs["kind"]
        return _present(set_schedule(self.workspace, kind, body.cron, on=body.on, by=self.by))

    @operation(Role.EDITOR, status=204)
    def delete(self) -> None:
        """Switch a schedule off. Its cron line is kept."""
        switch_off(self.workspace, self.kwargs["kind"], by=self.by)


def _present(schedule: models.Schedule) -> Schedule:
    return Schedule(
        kind=schedule.kind,
        cron=schedule.cron,
        on=schedule.is_on,
        time_zone=settings.TIME_ZONE,
        due_at=schedule.due_at,
    )


TAG = "Schedules"
urlpatterns = [
    path("workspaces/<str:workspace>/schedules/", SchedulesRoute.as_view()),
    path("workspaces/<str:workspace>/schedules/<str:kind>/", ScheduleRoute.as_view()),
]
