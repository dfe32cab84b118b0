"""API routes for proposals and their trials."""

from typing import Literal

from django.urls import path

from assay.schemas import proposals as wire
from assay.schemas.base import Job, Page
from assay.web.api.endpoint import WorkspaceEndpoint, one, operation
from assay.web.api.pagination import Paging, matching
from feedback.models import Proposal
from feedback.proposals.creation import propose
from feedback.proposals.documents import proposal_document, proposal_summary
from feedback.proposals.services import accept, reject, revise
from feedback.proposals.trials import start_trial
from workspaces.jobs.api.jobs import present_job
from workspaces.models import Role


class ProposalFilter(Paging):
    status: Literal["open", "accepted", "rejected"] | None = None


class ProposalsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: ProposalFilter) -> Page[wire.ProposalSummary]:
        """List proposals, newest first."""
        listed = matching(self.workspace.proposals.for_lists(), status=query.status)
        return query.newest_first(listed, lambda p: wire.ProposalSummary(**proposal_summary(p)))

    @operation(Role.EDITOR, status=201, starts_work=True)
    def post(self, body: wire.NewProposal) -> wire.Proposal:
        """Propose an edit of the draft, under the rules that hold for a model's."""
        results, traces = self.workspace.results, self.workspace.traces
        proposal = propose(
            self.workspace,
            body.edit,
            title=body.title,
            reason=body.reason,
            based_on=body.based_on,
            origin=Proposal.Origin.API,
            results=[one(results.filter(pk=n), f"result {n}") for n in body.results],
            traces=[one(traces.filter(pk=n), f"trace {n}") for n in body.traces],
            by=self.by,
        )
        return _present(proposal)


class ProposalEndpoint(WorkspaceEndpoint):
    @property
    def proposal(self) -> Proposal:
        number = self.kwargs["proposal"]
        return one(self.workspace.proposals.filter(pk=number), f"proposal {number}")


class ProposalRoute(ProposalEndpoint):
    @operation()
    def get(self) -> wire.Proposal:
        """Read a proposal, with its diff, evidence and trial."""
        return _present(self.proposal)

    @operation(Role.EDITOR)
    def put(self, body: wire.ProposalEdit) -> wire.Proposal:
        """Replace a proposal's edit. It then has no trial until it is tried again."""
        return _present(revise(self.proposal, **dict(body), by=self.by))


class ProposalTrialRoute(ProposalEndpoint):
    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: wire.TrialOptions) -> Job:
        """Start a trial of a proposal on the draft as it is now."""
        return present_job(start_trial(self.proposal, max_cost_usd=body.max_cost_usd, by=self.by))


class ProposalAcceptanceRoute(ProposalEndpoint):
    @operation(Role.EDITOR)
    def post(self, body: wire.Acceptance) -> wire.Proposal:
        """Take all or part of a proposal into the draft. A stale one is tried again instead."""
        return _present(accept(self.proposal, **dict(body), by=self.by))


class ProposalRejectionRoute(ProposalEndpoint):
    @operation(Role.EDITOR)
    def post(self, body: wire.Rejection) -> wire.Proposal:
        """Reject a proposal. It does not come back without new evidence."""
        return _present(reject(self.proposal, note=body.note, by=self.by))


def _present(proposal: Proposal) -> wire.Proposal:
    return wire.Proposal(**proposal_document(proposal))


TAG = "Proposals"
_PROPOSAL = "workspaces/<str:workspace>/proposals/<int:proposal>"
urlpatterns = [
    path("workspaces/<str:workspace>/proposals/", ProposalsRoute.as_view()),
    path(f"{_PROPOSAL}/", ProposalRoute.as_view()),
    path(f"{_PROPOSAL}/trial/", ProposalTrialRoute.as_view()),
    path(f"{_PROPOSAL}/accept/", ProposalAcceptanceRoute.as_view()),
    path(f"{_PROPOSAL}/reject/", ProposalRejectionRoute.as_view()),
]
