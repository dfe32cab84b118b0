"""API routes for audits of the suite."""

from django.urls import path

from assay.schemas.base import Job
from assay.web.api.endpoint import WorkspaceEndpoint, one, operation
from evals.audit.queries import find_audit, finished_audits, report_of
from evals.audit.schemas import AuditEstimate, AuditOptions, AuditReport
from evals.audit.services import estimate_audit, start_audit
from workspaces import models
from workspaces.jobs.queue import enqueue_job, present_job
from workspaces.models import Role


class Audit(Job):
    result: AuditReport | None


class AuditsRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: AuditOptions) -> Job:
        """Start an audit of the draft's cases, and on request of its evaluator."""
        return present_job(enqueue_job(start_audit(self.workspace, body, by=self.by)))


class AuditEstimateRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR)
    def post(self, body: AuditOptions) -> AuditEstimate:
        """Say what an audit would cost. No model is called."""
        return estimate_audit(self.workspace, body, by=self.by)


class AuditRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> Audit:
        """Read an audit, with its findings once it has finished."""
        return _present(find_audit(self.workspace, self.kwargs["job"]))


class LatestAuditRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> Audit:
        """Read the latest finished audit, such as the one that a schedule started."""
        return _present(one(finished_audits(self.workspace), "finished audit"))


def _present(job: models.Job) -> Audit:
    return Audit(**dict(present_job(job), result=report_of(job)))


TAG = "Audits"
_AUDITS = "workspaces/<str:workspace>/audits"
urlpatterns = [
    path(f"{_AUDITS}/", AuditsRoute.as_view()),
    path(f"{_AUDITS}/estimate/", AuditEstimateRoute.as_view()),
    path(f"{_AUDITS}/latest/", LatestAuditRoute.as_view()),
    path(f"{_AUDITS}/<int:job>/", AuditRoute.as_view()),
]
