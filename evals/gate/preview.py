"""What saving, restoring or deploying would do, for the person who is about to ask for it."""

from dataclasses import dataclass

from assay.core.errors import InvalidInput, Refused
from evals.gate.decision import classify
from evals.gate.rules import unresolved_failure
from evals.gate.services import Evidence, evidence_for, refusal_of
from evals.gate.versions import as_restored, draft_digest, starting_checks
from evals.models import Deployment, Run
from evals.runs.creation import check_can_run
from evals.runs.target import draft_target, testers
from evals.runs.weakened_checks import cautions, cautions_on_saving, changes_needing_approval
from workspaces.drafts.context import Context, Kind
from workspaces.drafts.diff import Change, diff, order_changes
from workspaces.drafts.services import read_draft
from workspaces.drafts.snapshots import read_snapshot
from workspaces.models import Checks, Environment, Version, Workspace
from workspaces.queries import changes_between
from workspaces.settings.waivers import Leniency


@dataclass(frozen=True, kw_only=True)
class SavePreview:
    seen: str
    latest: Version | None
    changes: list[Change]  # Since the latest version.
    cautions: list[str]
    cases: int
    rules: int
    testers: list[str]
    checks: Checks | None  # How they would start; None where there is an obstacle.
    obstacle: str


@dataclass(frozen=True, kw_only=True)
class DeployPreview:
    changes: list[Change]  # Since the live version.
    cautions: list[str]
    to_approve: list[str]
    evidence: Evidence
    is_rollback: bool
    is_retest: bool
    failed_in: Run | None  # A deployment's tests that it failed, and has not passed since.
    obstacle: str


def preview_save(workspace: Workspace) -> SavePreview:
    target, latest = draft_target(workspace), workspace.versions.first()
    context, obstacle = target.context, ""
    try:
        checks = starting_checks(workspace, context, unverified=not workspace.checks_on_save)
        if checks == Checks.RUNNING:
            check_can_run(target)
    except (Refused, InvalidInput) as refusal:
        checks, obstacle = None, refusal.message
    return SavePreview(
        seen=draft_digest(context),
        latest=latest,
        changes=changes_between(latest, workspace),
        cautions=cautions_on_saving(workspace, target),
        cases=len(context.of_kind(Kind.CASE)),
        rules=sum(map(len, context.filters.values())) + bool(context.native),
        testers=testers(context, workspace.test_as, target.end_users),
        checks=checks,
        obstacle=obstacle,
    )


def preview_restore(version: Version) -> tuple[list[Change], str]:
    """What would change in the draft, and the digest of the draft as it is."""
    draft = read_draft(version.workspace)
    restored = as_restored(version, version.workspace, draft)
    return diff(draft.items, restored.items) + order_changes(draft, restored), draft_digest(draft)


def preview_deployment(version: Version, environment: Environment) -> DeployPreview:
    live = frozen_context(environment.live)
    context = read_snapshot(version.snapshot, beside=live)
    to_approve = changes_needing_approval(environment.live, version)
    deployment = Deployment(version=version, environment=environment)
    classify(deployment)
    refusal = refusal_of(version, environment)
    return DeployPreview(
        changes=diff(live.items, context.items),
        cautions=[caution for caution in cautions(live, context) if caution not in to_approve]
        + Leniency(**version.workspace.leniency).in_force().in_words(),
        to_approve=to_approve,
        evidence=evidence_for(deployment),
        is_rollback=deployment.is_rollback,
        is_retest=deployment.is_retest,
        failed_in=unresolved_failure(version),
        obstacle=refusal.message if refusal else "",
    )


def frozen_context(version: Version | None) -> Context:
    return read_snapshot(version.snapshot) if version else Context({})
