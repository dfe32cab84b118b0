"""A workspace file set against the workspace that it names, with nothing written yet."""

from dataclasses import dataclass

from workspaces.cases.files import CaseRow, Problem
from workspaces.cases.keys import with_keys
from workspaces.context.context import Context
from workspaces.context.draft import check_may_name_code, check_may_use, read_draft
from workspaces.file.loading import LoadedFile
from workspaces.file.meaning import context_from, settings_from
from workspaces.lifecycle import DEFAULT_ORGANIZATION, check_may_create
from workspaces.models import Role, Workspace
from workspaces.people.access import Actor, require, visible_workspaces
from workspaces.settings.settings import Settings
from workspaces.settings.store import check_may_change, check_warehouses, read_settings


@dataclass(frozen=True, kw_only=True)
class Plan:
    file: LoadedFile
    workspace: Workspace | None  # None where it is still to be made.
    draft: Context
    current_settings: Settings
    context: Context
    settings: Settings
    rows: list[CaseRow]
    problems: list[Problem]


def make_plan(file: LoadedFile, *, by: Actor) -> Plan:
    """Refuses what the actor may not do, before anything connects to an address in the file."""
    workspace = visible_workspaces(by).filter(name=file.keys.workspace).first()
    draft = read_draft(workspace) if workspace else Context({})
    current = read_settings(workspace) if workspace else Settings()
    settings = settings_from(file, current, draft)
    rows, problems = with_keys(file.cases.rows, draft.cases)
    context = context_from(file, rows, draft, settings.connections)
    if workspace:
        require(by, Role.EDITOR, workspace, to="use a workspace file")
        check_may_change(workspace, current, settings, by=by)
        check_may_use(workspace, context, instead_of=draft, by=by)
    else:
        check_may_create(file.keys.organization or DEFAULT_ORGANIZATION, by=by)
        check_may_name_code(context, by=by)
        check_warehouses(current, settings, by=by)
    return Plan(
        file=file,
        workspace=workspace,
        draft=draft,
        current_settings=current,
        context=context,
        settings=settings,
        rows=rows,
        problems=[*file.cases.problems, *problems],
    )
