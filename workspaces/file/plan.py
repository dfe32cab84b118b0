"""A workspace file set against the workspace that it names, with nothing written yet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from assay.core.errors import InvalidInput
from assay.core.formatting import counted
from assay.core.values import describe_faults
from workspaces.accounts.access import Actor, require, visible_workspaces
from workspaces.accounts.members import DEFAULT_ORGANIZATION
from workspaces.cases.keys import with_keys
from workspaces.cases.rows import CaseRow, FileProblem, Place
from workspaces.drafts.context import Context, Kind, kind_of
from workspaces.drafts.diff import Change, item_names
from workspaces.drafts.services import EditConflict, check_may_name_code, check_may_use, read_draft
from workspaces.drafts.snapshots import read_digests
from workspaces.file.loader import LoadedFile
from workspaces.file.merge import UNSURE, Base, Merge, merge
from workspaces.file.resolve import checked_settings, context_from, settings_from
from workspaces.file.stated_items import amendments, states, without_amendments
from workspaces.models import Role, Workspace
from workspaces.services import check_may_create
from workspaces.settings.store import check_may_change, check_warehouses, read_settings
from workspaces.settings.values import Settings

CASE_FILE = "case_file"  # Under `seen`: the file of cases that the pull brought up to date.


@dataclass(frozen=True, kw_only=True)
class State:
    """All of a workspace that a plan depends on."""

    draft: Context = field(default_factory=lambda: Context({}))
    settings: Settings = field(default_factory=Settings)
    base: Base = field(default_factory=Base)

    @classmethod
    def of(cls, workspace: Workspace) -> "State":
        return cls(
            draft=read_draft(workspace), settings=read_settings(workspace), base=Base.of(workspace)
        )

    @property
    def digests(self) -> dict[str, str]:
        return self.draft.digests | self.settings.items


@dataclass(frozen=True, kw_only=True)
class PushPlan:
    file: LoadedFile
    workspace: Workspace | None  # None where it is still to be made.
    before: State
    context: Context
    settings: Settings
    rows: list[CaseRow]  # The cases that `context` takes from the file.
    problems: list[FileProblem]
    kept: Sequence[Change] = ()  # Each leads from the file to an edit made elsewhere.
    base: Base | None = None  # For the next push. None where nothing was merged.

    @property
    def digests(self) -> dict[str, str]:
        return self.context.digests | self.settings.items


def make_plan(file: LoadedFile, *, by: Actor) -> PushPlan:
    """The file as it stands.

    Refuses what the actor may not do, before anything connects to an address in the file.
    """
    return _unmerged(file, *_find(file, by), by)


def _unmerged(file: LoadedFile, workspace: Workspace | None, before: State, by: Actor) -> PushPlan:
    plan = _as_it_stands(file, workspace, before)
    return _allowed(replace(plan, settings=checked_settings(file, plan.settings)), by)


def make_merged_plan(
    file: LoadedFile, *, force: bool = False, overwrite: Collection[str] = (), by: Actor
) -> PushPlan:
    """The file's changes since the last push, laid over the edits made elsewhere since then."""
    workspace, before = _find(file, by)
    if workspace is None:
        return _unmerged(file, None, before, by)
    base, current, amended = before.base, before.digests, amendments(file)
    edits, marks = base.marks(current), base.in_force(_marks(file))
    if unknown := set(overwrite) - {*base.digests, *current}:
        raise InvalidInput(f"Cannot overwrite '{min(unknown)}': there is no such item.")
    seen = (name for name, mark in marks.items() if edits.get(name) == mark)
    winning = {*edits, *marks} if force else {*overwrite, *seen}
    repeated = {name for name in amended if base.amendments.get(name) == amended[name]}
    edited_since = (repeated & set(edits)) - winning
    plan = _as_it_stands(without_amendments(file, edited_since, before.settings), workspace, before)
    wanted = plan.digests
    names = {*base.digests, *current, *wanted} - edited_since
    stated = {name for name in names if states(plan.file, name, plan.context)}
    merged = merge(
        base, current, wanted, stated=stated, amendments=amended, marks=marks, overwrite=winning
    )
    if merged.conflicts and not plan.problems:
        raise _conflict(merged.conflicts, merged)
    kept = [Change(name, wanted.get(name), current.get(name)) for name in merged.kept]
    kept += [Change(name, amended[name], current.get(name)) for name in sorted(edited_since)]
    plan = replace(_keeping(plan, merged), kept=kept, base=merged.base)
    return _allowed(plan, by)


def _find(file: LoadedFile, by: Actor) -> tuple[Workspace | None, State]:
    workspace = visible_workspaces(by).filter(name=file.keys.workspace).first()
    if workspace is None:
        return None, State()
    require(by, Role.EDITOR, workspace, to="use a workspace file")
    return workspace, State.of(workspace)


def _as_it_stands(file: LoadedFile, workspace: Workspace | None, before: State) -> PushPlan:
    settings = settings_from(file, before.settings, before.draft)
    rows = file.cases.rows
    if workspace and not all(row.case.key for row in rows):
        rows = _with_pushed_keys(rows, workspace, before.base)
    rows, problems = with_keys(rows, before.draft.cases)
    return PushPlan(
        file=file,
        workspace=workspace,
        before=before,
        context=context_from(file, rows, before.draft, settings.connections),
        settings=settings,
        rows=rows,
        problems=[*file.cases.problems, *problems],
    )


def _with_pushed_keys(rows: list[CaseRow], workspace: Workspace, base: Base) -> list[CaseRow]:
    """A row with no key is still the case that it was, though that was reworded or deleted."""
    cases = (each for name, each in base.digests.items() if kind_of(name) == Kind.CASE)
    pushed = read_digests(workspace, [each.removeprefix(UNSURE) for each in cases]).cases
    # Numbered, since several rows can share a place.
    keyed, _ = with_keys([CaseRow(Place(at), row.case) for at, row in enumerate(rows)], pushed)
    known = {row.place.number: row.case for row in keyed if row.case.key in pushed}
    return [CaseRow(row.place, known.get(at, row.case)) for at, row in enumerate(rows)]


def _marks(file: LoadedFile) -> dict[str, str]:
    """Of the cases in a file of their own, they tell only if the pull wrote that very file."""
    seen = file.keys.seen
    pulled_to = Path(file.name).parent / seen[CASE_FILE] if CASE_FILE in seen else file.name
    holds_cases = file.cases_source in (file.name, str(pulled_to))
    return {name: mark for name, mark in seen.items() if holds_cases or kind_of(name) != Kind.CASE}


def _keeping(plan: PushPlan, merged: Merge) -> PushPlan:
    """Two edits of different items are in conflict too, where they cannot both hold."""
    draft, kept = plan.before.draft, set(merged.kept)
    own = {name: content for name, content in draft.items.items() if name in kept}
    order = _with_kept_in_place(plan.context, draft, own)
    context = plan.context.changed({**own, **dict.fromkeys(kept - set(own))})
    context = replace(context, items={n: context.items[n] for n in order if n in context.items})
    answers = [name for name in context.items if kind_of(name) == Kind.ANSWER]
    if bool(answers) != context.agent.replays_answers:
        clashing = [name for name in merged.kept if kind_of(name) in (Kind.AGENT, Kind.ANSWER)]
        if clashing:
            raise _conflict(clashing, merged)
    in_settings = kept & {*plan.settings.items, *plan.before.settings.items}
    if not in_settings:
        settings = checked_settings(plan.file, plan.settings)
    else:
        try:
            settings = plan.settings.with_items_of(plan.before.settings, in_settings)
        except ValidationError as error:
            cause = f" Together, {'; '.join(describe_faults(error))}."
            raise _conflict(sorted(in_settings), merged, cause) from None
    rows = [row for row in plan.rows if Kind.CASE.named(row.case.key) not in kept]
    return replace(plan, context=context, settings=settings, rows=rows)


def _with_kept_in_place(file: Context, draft: Context, kept: Collection[str]) -> list[str]:
    """The file's names. A kept item that it lacks stays before the next one of its kind."""
    waiting: dict[str, list[str]] = {}  # By kind.
    ahead: dict[str, list[str]] = {}
    for name in draft.items:
        if name in file.items:
            ahead[name] = waiting.pop(kind_of(name), [])
        elif name in kept:
            waiting.setdefault(kind_of(name), []).append(name)
    placed = [each for name in file.items for each in (*ahead.get(name, ()), name)]
    return placed + [name for names in waiting.values() for name in names]


def _conflict(names: Sequence[str], merged: Merge, cause: str = "") -> EditConflict:
    others = len(set(merged.kept) - set(names))
    also = f", and undoes {counted(others, 'other edit')} made elsewhere" if others else ""
    return EditConflict(
        "Nothing was pushed, because the file conflicts with edits made elsewhere since the last "
        f"push: {item_names(names)}.{cause} Pull, and make your change in the "
        "pulled file, or choose the file's side of an item with --overwrite ITEM. "
        f"--force chooses it for all{also}."
    )


def _allowed(plan: PushPlan, by: Actor) -> PushPlan:
    before = plan.before
    if plan.workspace:
        check_may_change(plan.workspace, before.settings, plan.settings, by=by)
        check_may_use(plan.workspace, plan.context, instead_of=before.draft, by=by)
    else:
        check_may_create(plan.file.keys.organization or DEFAULT_ORGANIZATION, by=by)
        check_may_name_code(plan.context, by=by)
        check_warehouses(before.settings, plan.settings, by=by)
    return plan
