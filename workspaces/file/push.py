"""Merges a workspace file into the draft and the settings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from django.db import transaction

from assay.core.errors import InvalidInput
from workspaces.accounts.access import Actor
from workspaces.accounts.members import DEFAULT_ORGANIZATION, ensure_organization
from workspaces.cases.references import MASKED_PIN, BadCases, check_references
from workspaces.cases.rows import FileProblem
from workspaces.drafts.context import Kind
from workspaces.drafts.diff import Change, diff
from workspaces.drafts.services import read_draft, replace_draft
from workspaces.file.loader import LoadedFile
from workspaces.file.merge import Base
from workspaces.file.plan import PushPlan, State, make_merged_plan, make_plan
from workspaces.file.stated_items import amendments
from workspaces.models import Workspace
from workspaces.runtime.agent import AgentRuntime
from workspaces.services import create_workspace, move_workspace
from workspaces.settings.labels import check_labels, check_masks, remember_masked_columns
from workspaces.settings.store import change_settings


@dataclass(frozen=True, kw_only=True)
class Pushed:
    workspace: Workspace
    created: bool
    changes: list[Change]
    kept: Sequence[Change]  # Edits made elsewhere, which the file does not hold.
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        """It holds no item's value, since a setting's is a fingerprint."""
        return {
            "workspace": self.workspace.name,
            "created": self.created,
            "changes": [{"name": each.name, "change": each.verb} for each in self.changes],
            "kept": [{"name": each.name, "change": each.verb} for each in self.kept],
            "warnings": self.warnings,
        }


def push(
    file: LoadedFile,
    *,
    force: bool = False,
    overwrite: Collection[str] = (),
    dry_run: bool = False,
    by: Actor,
) -> Pushed:
    """The file wins in the items named in `overwrite`, and with `force` in all of them."""
    planned = partial(make_merged_plan, file, force=force, overwrite=overwrite, by=by)
    plan = planned()
    warnings = _check(plan)
    with transaction.atomic():
        # The check waits for a warehouse, so it holds no lock, and others may have written since.
        if _is_outdated(plan):
            plan = planned()
        if plan.problems:
            raise BadCases(file.cases_source, plan.problems)
        workspace, changes = _write(plan, may_take_offline=force, by=by)
        transaction.set_rollback(dry_run)
    if not dry_run:
        warnings += remember_masked_columns(workspace, by=by)
    return Pushed(
        workspace=workspace,
        created=plan.workspace is None,
        changes=changes,
        kept=plan.kept,
        warnings=[*_notes(plan), *warnings],
    )


def _is_outdated(plan: PushPlan) -> bool:
    if plan.workspace is None:
        return Workspace.objects.filter(name=plan.file.keys.workspace).exists()
    return State.of(plan.workspace.locked()) != plan.before


def _check(plan: PushPlan) -> list[str]:
    """Tries what is new on the warehouse, and returns the warnings."""
    draft, known = plan.before.draft, plan.before.settings.connections
    with AgentRuntime(plan.context, plan.settings.connections) as runtime:
        if runtime.connections.warehouse.url != known.warehouse.url:
            runtime.connect()
        checked = check_references(plan.rows, draft.cases, runtime)
        if problems := [*plan.problems, *checked.problems]:
            raise BadCases(plan.file.cases_source, problems)
        masked = known.masked_columns
        check_masks(
            [each for each in runtime.connections.masked_columns if each not in masked], runtime
        )
        return [*check_labels(diff(draft.items, plan.context.items), runtime), *checked.warnings]


def plan_to_test(
    file: LoadedFile, *, check: Callable[[PushPlan], object] = lambda plan: None, by: Actor
) -> tuple[Workspace, PushPlan]:
    """The file as it stands. A workspace that it makes gets all of it but the cases.

    Those wait for a push, since a case is only saved once its reference has run. `check` may
    refuse the plan before anything is made.
    """
    plan = make_plan(file, by=by)
    if plan.problems:
        raise BadCases(file.cases_source, plan.problems)
    if not plan.rows:
        raise InvalidInput(f"{file.name} has no cases to run.", code="no_cases")
    check(plan)
    _refuse_masked_pins(plan)
    if plan.workspace is None:
        try:
            bare = replace(plan, context=plan.context.without(Kind.CASE))
            return _write(bare, by=by)[0], plan
        except InvalidInput as error:
            if error.code != "name_taken" or (plan := make_plan(file, by=by)).workspace is None:
                raise
    assert plan.workspace  # It was there, or another run has just made it.
    if file.keys.organization not in (None, plan.workspace.organization.name):
        raise InvalidInput(
            f"{file.name} names the organization '{file.keys.organization}', but the workspace "
            f"is in '{plan.workspace.organization}'. Push the file to move it."
        )
    return plan.workspace, plan


def _refuse_masked_pins(plan: PushPlan) -> None:
    """A run stores the cases that it tests."""
    connections = plan.settings.connections.as_private_as(plan.before.settings.connections)
    pinned = [row for row in plan.rows if row.case.is_pinned and row.case.sql]
    if pinned and connections.masked_columns:
        with AgentRuntime(plan.context, connections) as runtime:
            masks = runtime.masks
            shown = [row for row in pinned if masks and masks.shows(row.case.sql)]
        if shown:
            problems = [FileProblem(row.place, MASKED_PIN) for row in shown]
            raise BadCases(plan.file.cases_source, problems)


@transaction.atomic
def _write(
    plan: PushPlan, *, may_take_offline: bool = False, by: Actor
) -> tuple[Workspace, list[Change]]:
    workspace, changes = _placed_workspace(plan, by)
    seen = (plan.before.draft if plan.workspace else read_draft(workspace)).digests
    changes += change_settings(
        workspace, lambda _: plan.settings, by=by, may_take_offline=may_take_offline
    )
    changes += replace_draft(workspace, plan.context, seen=seen, by=by)
    (plan.base or Base(digests=plan.digests, amendments=amendments(plan.file))).store(workspace)
    return workspace, changes


def _placed_workspace(plan: PushPlan, by: Actor) -> tuple[Workspace, list[Change]]:
    """The workspace, locked, in the organization that the file names."""
    wanted = plan.file.keys.organization
    if plan.workspace is None:
        organization = ensure_organization(wanted or DEFAULT_ORGANIZATION, by=by)
        return create_workspace(plan.file.keys.workspace, organization, by=by), []
    workspace = plan.workspace.locked()
    if wanted is None or wanted == workspace.organization.name:
        return workspace, []
    moved = Change("organization", workspace.organization.name, wanted)
    move_workspace(workspace, ensure_organization(wanted, by=by), by=by)
    return workspace, [moved]


def _notes(plan: PushPlan) -> list[str]:
    notes = []
    if ignored := plan.file.cases.ignored_columns:
        notes.append(f"Ignored columns of {plan.file.cases_source}: {', '.join(ignored)}.")
    notes += [f"Left out of {plan.file.cases_source}: {each}." for each in plan.file.cases.left_out]
    connections = plan.settings.connections
    old, new = plan.before.draft.agent.address, plan.context.agent.address
    secrets = {
        "headers": set(connections.agent_headers),
        "OAuth credentials": set(connections.agent_oauth),
    }
    for name, stored in secrets.items():
        if new and old in stored and new not in stored:
            notes.append(
                f"The agent's address changed, so it gets no {name} until you give them again."
            )
    return notes
