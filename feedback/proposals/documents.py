"""Proposals, trials and findings as JSON."""

from typing import Any

from feedback.models import Finding, Proposal, Trial
from feedback.proposals.edits import as_edit
from feedback.proposals.report import Report
from feedback.proposals.services import all_cautions
from feedback.proposals.staleness import is_stale


def proposal_summary(proposal: Proposal) -> dict[str, Any]:
    return {
        "id": proposal.pk,
        "title": proposal.title,
        "status": proposal.status,
        "recommended": proposal.recommended,
        "summary": proposal.trial.summary if proposal.trial else None,
        "origin": proposal.origin,
        "proposed_by": proposal.proposed_by,
        "created_at": proposal.created_at.isoformat(),
    }


def proposal_document(proposal: Proposal) -> dict[str, Any]:
    return proposal_summary(proposal) | {
        "reason": proposal.reason,
        "revision": proposal.revision,
        "stale": is_stale(proposal),
        "changes": proposal.changes,
        "edit": {"grader": proposal.grader} if proposal.grader else as_edit(proposal.diff),
        "comparison": proposal.comparison or None,
        "cautions": all_cautions(proposal),
        "results": list(proposal.results.values_list("pk", flat=True)),
        "traces": list(proposal.traces.order_by("pk").values_list("pk", flat=True)),
        "held_out": proposal.held_out,
        "trial": trial_document(proposal.trial) if proposal.trial else None,
        "job": proposal.job_id,
        "accepted": proposal.accepted,
        "automatically": proposal.automatically,
        "note": proposal.note or None,
        "decided_by": proposal.decided_by or None,
    }


def trial_document(trial: Trial) -> dict[str, Any]:
    report = Report(**trial.report)
    return {
        "id": trial.pk,
        "revision": trial.revision,
        "recommended": trial.recommended,
        "summary": trial.summary,
        "counts": report.counts,
        "within_noise": report.within_noise,
        "p_value": report.p_value,
        "cost_before_usd": report.cost_before,
        "cost_after_usd": report.cost_after,
        "cost_usd": trial.cost_usd,
        "cases": [
            {**case.model_dump(mode="json"), "effect": case.effect.value} for case in report.cases
        ],
        "ended_at": trial.ended_at.isoformat(),
    }


def finding_document(finding: Finding) -> dict[str, Any]:
    return {
        "id": finding.pk,
        "case_key": finding.case_key,
        "question": finding.question,
        "reference": finding.reference,
        "reason": finding.reason,
        "suggested_sql": finding.suggested_sql or None,
        "status": finding.status,
        "decided_by": finding.decided_by or None,
    }
