"""The client's calls for proposals and their trials."""

import builtins
from collections.abc import Mapping, Sequence
from typing import Any

from assay.client.exchange import (
    AgentId,
    Mode,
    Resource,
    Send,
    Steps,
    call,
    fetch,
    fetch_all,
    poll,
    route,
)
from assay.core.errors import AssayError
from assay.schemas.base import Job
from assay.schemas.proposals import (
    Acceptance,
    FindingDecision,
    NewProposal,
    Proposal,
    ProposalEdit,
    ProposalSummary,
    ReferenceFinding,
    Rejection,
    TrialOptions,
)


class Proposals(Resource[Mode]):
    @call
    def list(
        self, agent_id: AgentId, *, status: str | None = None, limit: int | None = 100
    ) -> Steps[builtins.list[ProposalSummary]]:
        path = route(agent_id, "proposals")
        return (yield from fetch_all(ProposalSummary, path, limit=limit, status=status))

    @call
    def get(self, agent_id: AgentId, proposal_id: int) -> Steps[Proposal]:
        return (yield from fetch(Proposal, Send("GET", route(agent_id, "proposals", proposal_id))))

    @call
    def create(
        self, /, agent_id: AgentId, title: str, edit: Mapping[str, Any], **evidence: Any
    ) -> Steps[Proposal]:
        """Also takes `reason`, `based_on`, and ids of `results` and `traces`. Starts no trial."""
        body = NewProposal(title=title, edit=dict(edit), **evidence)
        return (yield from fetch(Proposal, Send("POST", route(agent_id, "proposals"), body)))

    @call
    def edit(
        self,
        agent_id: AgentId,
        proposal: Proposal,
        edit: Mapping[str, Any],
        *,
        based_on: Mapping[str, str | None] | None = None,
    ) -> Steps[Proposal]:
        """Refused if the proposal has changed since it was read."""
        body = ProposalEdit(
            edit=dict(edit), seen_revision=proposal.revision, based_on=dict(based_on or {})
        )
        path = route(agent_id, "proposals", proposal.id)
        return (yield from fetch(Proposal, Send("PUT", path, body)))

    @call
    def start_trial(
        self, agent_id: AgentId, proposal_id: int, *, max_cost_usd: float | None = None
    ) -> Steps[Job]:
        path = route(agent_id, "proposals", proposal_id, "trial")
        return (yield from fetch(Job, Send("POST", path, TrialOptions(max_cost_usd=max_cost_usd))))

    @call
    def wait(
        self, agent_id: AgentId, proposal_id: int, *, timeout: float | None = None
    ) -> Steps[Proposal]:
        """Waits for its trial. Raises if that fails or is stopped, so no older one stands in."""
        read = Send("GET", route(agent_id, "proposals", proposal_id))
        proposal = yield from fetch(Proposal, read)
        if proposal.job is None:
            return proposal
        path = route(agent_id, "jobs", proposal.job)
        job = yield from poll(Job, path, lambda job: job.has_ended, timeout)
        if job.status != "finished":
            raise AssayError(job.problem or "The trial was stopped.", code="no_verdict")
        return (yield from fetch(Proposal, read))

    @call
    def accept(
        self,
        agent_id: AgentId,
        proposal: Proposal,
        *,
        only: Sequence[str] | None = None,
        even_if_stale: bool = False,
    ) -> Steps[Proposal]:
        """`only` names the changes to take. Refused if it was edited or tried since read."""
        body = Acceptance(
            only=only,
            seen_revision=proposal.revision,
            seen_trial=proposal.trial.id if proposal.trial else 0,
            even_if_stale=even_if_stale,
        )
        path = route(agent_id, "proposals", proposal.id, "accept")
        return (yield from fetch(Proposal, Send("POST", path, body)))

    @call
    def reject(self, agent_id: AgentId, proposal_id: int, note: str = "") -> Steps[Proposal]:
        path = route(agent_id, "proposals", proposal_id, "reject")
        return (yield from fetch(Proposal, Send("POST", path, Rejection(note=note))))


class Findings(Resource[Mode]):
    @call
    def list(
        self, agent_id: AgentId, *, status: str | None = None, limit: int | None = 100
    ) -> Steps[builtins.list[ReferenceFinding]]:
        path = route(agent_id, "findings")
        return (yield from fetch_all(ReferenceFinding, path, limit=limit, status=status))

    @call
    def decide(
        self, agent_id: AgentId, finding_id: int, *, is_wrong: bool
    ) -> Steps[ReferenceFinding]:
        """Neither answer changes the case."""
        path = route(agent_id, "findings", finding_id, "decide")
        body = FindingDecision(is_wrong=is_wrong)
        return (yield from fetch(ReferenceFinding, Send("POST", path, body)))
