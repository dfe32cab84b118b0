"""Makes the draft and the settings equal to a workspace file."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from django.db import transaction

from assay.errors import InvalidInput, Refused
from workspaces.cases.references import BadCases, check_references
from workspaces.context.context import Context, Kind
from workspaces.context.diff import Change, diff
from workspaces.context.draft import read_draft, replace_draft
from workspaces.context.labels import check_labels, check_masks
from workspaces.file.loading import LoadedFile
from workspaces.file.meaning import settings_from
from workspaces.file.plan import Plan, make_plan
from workspaces.lifecycle import (
    DEFAULT_ORGANIZATION,
    create_workspace,
    ensure_organization,
    move_workspace,
)
from workspaces.models import Workspace
from workspaces.people.access import Actor
from workspaces.rig import Rig
from workspaces.settings.settings import Settings
from workspaces.settings.store import change_settings, read_settings

NAMES_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class Pushed:
    workspace: Workspace
    created: bool
    changes: list[Change]
    warnings: list[str]


def push(file: LoadedFile, *, force: bool = False, by: Actor) -> Pushed:
    plan = make_plan(file, by=by)
    with Rig(plan.context, plan.settings.connections) as rig:
        if rig.connections.warehouse.url != plan.current_settings.connections.warehouse.url:
            rig.connect()
        checked = check_references(plan.rows, plan.draft.cases, rig)
        if problems := [*plan.problems, *checked.problems]:
            raise BadCases(file.cases_source, problems)
        masked = plan.current_settings.connections.masked_columns
        check_masks([each for each in rig.connections.masked_columns if each not in masked], rig)
        warnings = check_labels(diff(plan.draft.items, plan.context.items), rig)
    workspace, changes = _write(plan, force=force, by=by)
    return Pushed(
        workspace=workspace,
        created=plan.workspace is None,
        changes=changes,
        warnings=[*_notes(plan), *warnings, *checked.warnings],
    )


def plan_to_test(
    file: LoadedFile, *, check: Callable[[Plan], object] = lambda plan: None, by: Actor
) -> tuple[Workspace, Plan]:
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
    if plan.workspace is None:
        try:
            bare = replace(plan, context=plan.context.without(Kind.CASE))
            return _write(bare, force=False, by=by)[0], plan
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


def sync_digests(draft: Context, settings: Settings) -> dict[str, str]:
    return draft.digests | settings.items


@transaction.atomic
def _write(plan: Plan, *, force: bool, by: Actor) -> tuple[Workspace, list[Change]]:
    workspace, changes = _placed_workspace(plan, by)
    draft = read_draft(workspace)
    if plan.workspace and draft.items != plan.draft.items:
        raise Refused("The draft was edited during the push. Push again.", code="edit_conflict")
    current = read_settings(workspace)
    settings = settings_from(plan.file, current, plan.draft)
    target = sync_digests(plan.context, settings)
    if not force:
        _refuse_undoing(workspace, sync_digests(draft, current), target)
    changes += change_settings(workspace, lambda _: settings, by=by, may_take_offline=force)
    changes += replace_draft(workspace, plan.context, seen=draft.digests, by=by)
    Workspace.objects.filter(pk=workspace.pk).update(synced=target)
    return workspace, changes


def _placed_workspace(plan: Plan, by: Actor) -> tuple[Workspace, list[Change]]:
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


def _refuse_undoing(workspace: Workspace, now: dict[str, str], target: dict[str, str]) -> None:
    undone = [c.name for c in diff(now, target) if c.before != workspace.synced.get(c.name)]
    if undone:
        more = f" and {len(undone) - NAMES_LISTED} more" if len(undone) > NAMES_LISTED else ""
        raise Refused(
            "This push would undo edits made since the last push or pull: "
            f"{', '.join(undone[:NAMES_LISTED])}{more}. Pull to keep them, or push with --force.",
            code="edit_conflict",
        )


def _notes(plan: Plan) -> list[str]:
    notes = []
    if ignored := plan.file.cases.ignored_columns:
        notes.append(f"Ignored columns of {plan.file.cases_source}: {', '.join(ignored)}.")
    headers = plan.settings.connections.agent_headers
    old, new = (getattr(context.agent, "url", None) for context in (plan.draft, plan.context))
    if new and old in headers and new not in headers:
        notes.append(
            "The agent's address changed, so it gets no headers until you give them again."
        )
    return notes
