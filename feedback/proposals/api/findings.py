"""API routes for references that look wrong."""

from django.urls import path

from assay.schemas.base import Page
from assay.schemas.proposals import FindingDecision, FindingStatus, ReferenceFinding
from assay.web.api.endpoint import WorkspaceEndpoint, one, operation
from assay.web.api.pagination import Paging, matching
from feedback.models import Finding
from feedback.proposals.findings import decide_finding
from workspaces.models import Role


class FindingFilter(Paging):
    status: FindingStatus | None = None


class FindingsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: FindingFilter) -> Page[ReferenceFinding]:
        """List the references that a review or the Builder doubts, newest first."""
        findings = matching(self.workspace.findings.all(), status=query.status)
        return query.newest_first(findings, _present)


class FindingDecisionRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR)
    def post(self, body: FindingDecision) -> ReferenceFinding:
        """Confirm or dismiss a finding. Neither changes the case."""
        number = self.kwargs["finding"]
        finding = one(self.workspace.findings.filter(pk=number), f"finding {number}")
        return _present(decide_finding(finding, is_wrong=body.is_wrong, by=self.by))


def _present(finding: Finding) -> ReferenceFinding:
    return ReferenceFinding(
        id=finding.pk,
        case_key=finding.case_key,
        question=finding.question,
        reference=finding.reference,
        reason=finding.reason,
        suggested_sql=finding.suggested_sql or None,
        status=finding.status,
        decided_by=finding.decided_by or None,
    )


TAG = "Findings"
_FINDINGS = "workspaces/<str:workspace>/findings"
urlpatterns = [
    path(f"{_FINDINGS}/", FindingsRoute.as_view()),
    path(f"{_FINDINGS}/<int:finding>/decide/", FindingDecisionRoute.as_view()),
]
