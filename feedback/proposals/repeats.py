"""Keeps a rejected proposal from coming back until something new is known."""

import json
from collections.abc import Sequence

from evals.models import Result
from feedback.models import Proposal
from feedback.proposals.edits import EditRefused, NewGrader
from feedback.proposals.pasting import words_of
from workspaces.context.context import digest_of
from workspaces.context.diff import Change
from workspaces.models import Trace, Workspace


def evidence_of(results: Sequence[Result], traces: Sequence[Trace]) -> set[str]:
    """The same case failing in the same way in another run is nothing new."""
    failures = {f"case {result.case_id} {result.reason} {result.end_user}" for result in results}
    return failures | {f"trace {trace.pk}" for trace in traces}


def fingerprint_of(changes: Sequence[Change], grader: NewGrader | None) -> str:
    """Equal for edits that add and remove the same lines, spacing and letter case aside."""
    parts = {
        change.name: ["".join(line.casefold().split()) for line in change.lines() if _counts(line)]
        for change in changes
    }
    rubric = words_of(grader.rubric) if grader else None
    return digest_of("proposal", json.dumps([parts, rubric], sort_keys=True))


def was_rejected(
    workspace: Workspace, *, results: Sequence[Result] = (), traces: Sequence[Trace] = ()
) -> bool:
    """Whether people have already turned down what was proposed on all of this evidence."""
    evidence = evidence_of(results, traces)
    # A grader rests on the same ratings, and turning it down says nothing of a fix.
    rejected = workspace.proposals.filter(status=Proposal.Status.REJECTED, grader__isnull=True)
    known = {each for listed in rejected.values_list("evidence", flat=True) for each in listed}
    return bool(evidence) and evidence <= known


def refuse_repeating(
    workspace: Workspace, changes: Sequence[Change], grader: NewGrader | None, evidence: set[str]
) -> None:
    """A model rarely uses the same words twice, so the same items on the same evidence count."""
    fingerprint, names = fingerprint_of(changes, grader), {change.name for change in changes}
    alike = [
        earlier
        for earlier in workspace.proposals.filter(status=Proposal.Status.REJECTED)
        if earlier.fingerprint == fingerprint
        or (evidence and {change.name for change in earlier.diff} == names)
    ]
    if alike and evidence <= {each for earlier in alike for each in earlier.evidence}:
        raise EditRefused(
            f"A person rejected this as proposal {alike[0].pk}, and there is no new evidence.",
            code="already_rejected",
        )


def _counts(line: str) -> bool:
    return line[0] in "+-" and bool(line[1:].strip())
