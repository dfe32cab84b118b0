"""API routes that list, read and stop jobs."""

from django.urls import path

from assay.schemas import base as wire
from assay.web.api.endpoint import WorkspaceEndpoint, one, operation
from assay.web.api.pagination import Paging, matching
from workspaces.jobs.queue import present_job, stop_job
from workspaces.models import Job, Role


class JobFilter(Paging):
    kind: str | None = None


class JobsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: JobFilter) -> wire.Page[wire.Job]:
        """List slow work other than runs, newest first."""
        return query.newest_first(matching(self.workspace.jobs.all(), kind=query.kind), present_job)


class JobEndpoint(WorkspaceEndpoint):
    @property
    def job(self) -> Job:
        return one(self.workspace.jobs.filter(pk=self.kwargs["job"]), f"job {self.kwargs['job']}")


class JobRoute(JobEndpoint):
    @operation()
    def get(self) -> wire.Job:
        """Read a job, with its result once it has finished."""
        return present_job(self.job)


class JobStopRoute(JobEndpoint):
    @operation(Role.EDITOR)
    def post(self) -> wire.Job:
        """Stop a job."""
        return present_job(stop_job(self.job, by=self.by))


TAG = "Jobs"
urlpatterns = [
    path("workspaces/<str:workspace>/jobs/", JobsRoute.as_view()),
    path("workspaces/<str:workspace>/jobs/<int:job>/", JobRoute.as_view()),
    path("workspaces/<str:workspace>/jobs/<int:job>/stop/", JobStopRoute.as_view()),
]
