"""The one way in which a model's edit becomes a proposal."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.db import transaction

from assay import limits
from assay.errors import NotFound
from assay.sql.rows import storable
from assay.verdicts import Outcome
from evals.models import Result
from feedback.models import Proposal
from feedback.proposals.cautions import cautions_for
from feedback.proposals.changes import as_seen, changes_for
from feedback.proposals.edits import Edit, NewGrader, read_edit
from feedback.proposals.repeats import evidence_of, fingerprint_of, refuse_repeating
from workspaces.context.context import Items
from workspaces.context.diff import Change
from workspaces.context.draft import read_draft
from workspaces.models import Role, Trace, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require


def propose(
    workspace: Workspace,
    edit: Edit | Mapping[str, Any],
    *,
    title: str,
    reason: str,
    origin: str,
    traces: Sequence[Trace] = (),
    results: Sequence[Result] = (),
    held_out: Collection[str] = (),
    comparison: str = "",
    based_on: Items | None = None,
    queries: Sequence[Any] = (),
    insist: bool = False,
    by: Actor,
) -> Proposal:
    """Raises EditRefused. `insist` is for a person who asks again for what was rejected.

    `based_on` has the draft's texts as its author read them, and `queries` the records of any
    that the author ran.
    """
    require(by, Role.EDITOR, workspace, to="make a proposal")
    edit = read_edit(edit)
    proposal = Proposal(
        workspace=workspace,
        title=title,
        reason=reason,
        origin=origin,
        held_out=sorted(held_out),
        comparison=storable(comparison),
    )
    changes = changes_for(workspace, edit, as_seen(read_draft(workspace), edit, based_on or {}))
    proposal.cautions = cautions_for(changes, (), (), queries)
    return store(proposal, changes, edit.grader, results, traces, insist=insist, by=by)


@transaction.atomic
def store(
    proposal: Proposal,
    changes: Sequence[Change],
    grader: NewGrader | None,
    results: Sequence[Result],
    traces: Sequence[Trace],
    *,
    insist: bool,
    by: Actor,
) -> Proposal:
    """`changes` come from `changes_for`. An open proposal of the same ones takes the evidence."""
    workspace = proposal.workspace.locked()
    require(by, Role.EDITOR, workspace, to="make a proposal")
    behind: list[Result | Trace] = [*results, *traces]
    if any(each.workspace_id != workspace.pk for each in behind):
        raise NotFound(f"Some of that evidence is not in the workspace '{workspace.name}'.")
    evidence = evidence_of(results, traces)
    if not insist:
        refuse_repeating(workspace, changes, grader, evidence)
    still_open = workspace.proposals.filter(status=Proposal.Status.OPEN)
    cautions = [*proposal.cautions, *cautions_for(changes, results, traces)]
    if twin := still_open.filter(fingerprint=fingerprint_of(changes, grader)).first():
        proposal = twin
    else:
        proposal.title = storable(" ".join(proposal.title.split()))[:200] or "Untitled"
        proposal.reason = storable(proposal.reason.strip())[: limits.NOTE_CHARACTERS]
        proposal.proposed_by = by.username
        set_changes(proposal, changes, grader)
    proposal.cautions = list(dict.fromkeys([*proposal.cautions, *cautions]))
    failed = {result.case_key for result in results if result.outcome != Outcome.PASSED}
    proposal.targets = sorted({*proposal.targets, *failed})
    proposal.evidence = sorted({*proposal.evidence, *evidence})
    proposal.save()
    proposal.results.add(*results)
    proposal.traces.add(*traces)
    if not twin:
        audit.record(workspace, by.username, "proposal.made", f"{proposal}: {proposal.title}")
    return proposal


def set_changes(proposal: Proposal, changes: Sequence[Change], grader: NewGrader | None) -> None:
    proposal.changes = [change.as_json() for change in changes]
    proposal.grader = grader.as_json() if grader else None
    proposal.fingerprint = fingerprint_of(changes, grader)
