"""Imports cases into the draft, and exports them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from assay.cases import Case
from assay.values import explain
from assay.wording import counted
from workspaces.cases.files import CaseRow, Problem, read_cases, write_cases
from workspaces.cases.keys import with_keys
from workspaces.cases.references import BadCases, check_references, with_order_decided
from workspaces.context.context import Kind, case_items, key_of
from workspaces.context.draft import edit_draft, read_draft
from workspaces.context.lookup import earlier_contents
from workspaces.models import Role, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require
from workspaces.rig import Rig
from workspaces.settings.store import read_connections

IMPORTED = "cases.imported"


@dataclass(frozen=True, kw_only=True)
class Imported:
    added: int
    updated: int
    unchanged: int
    kept: list[str]  # The keys of cases that were edited after the file's row was written.
    ignored_columns: list[str]
    warnings: list[str]


def import_cases(
    workspace: Workspace,
    name: str,
    data: bytes,
    *,
    where: Mapping[str, str],
    overwrite: bool = False,
    by: Actor,
) -> Imported:
    """Adds or updates every case of the file, or none. Only `overwrite` undoes a later edit."""
    require(by, Role.EDITOR, workspace, to="import cases")
    file = read_cases(name, data, where=where)
    draft = read_draft(workspace, leaving_out=[Kind.ANSWER])
    keyed, problems = with_keys(file.rows, draft.cases)
    outdated = [] if overwrite else _outdated(workspace, keyed, draft.cases)
    keyed = [row for row in keyed if row.case.key not in outdated]
    rows = []
    for row in keyed:
        try:
            rows.append(CaseRow(row.line, _updated(draft.cases.get(row.case.key), row.case)))
        except ValidationError as error:
            problems.append(Problem(row.line, "; ".join(explain(error))))
    with Rig(draft, read_connections(workspace)) as rig:
        checked = check_references(rows, draft.cases, rig)
    if problems := [
        *file.problems,
        *problems,
        *checked.problems,
        *_stale_alternatives(keyed, draft.cases),
    ]:
        raise BadCases(name, problems)
    dialect = rig.connections.warehouse.dialect
    cases = [with_order_decided(row.case, dialect) for row in rows]
    changes = edit_draft(workspace, case_items(cases), seen=draft.digests, by=by)
    if changes:
        summary = f"Imported {counted(len(changes), 'case')}"
        audit.record(workspace, by.username, IMPORTED, summary, (each.name for each in changes))
    added = sum(change.before is None for change in changes)
    return Imported(
        added=added,
        updated=len(changes) - added,
        unchanged=len(cases) - len(changes),
        kept=outdated,
        ignored_columns=file.ignored_columns,
        warnings=checked.warnings,
    )


def export_cases(workspace: Workspace, name: str, *, by: Actor) -> tuple[bytes, int]:
    """A file in the format that `name` ends with, and the number of cases in it."""
    require(by, Role.VIEWER, workspace, to="export cases")
    cases = list(read_draft(workspace, leaving_out=[Kind.ANSWER]).cases.values())
    written = write_cases(name, cases)
    audit.record(workspace, by.username, "export.cases", f"Exported {counted(len(cases), 'case')}")
    return written, len(cases)


def _stale_alternatives(rows: Sequence[CaseRow], known: Mapping[str, Case]) -> list[Problem]:
    """An alternative to the old reference would go on passing the old answer."""
    return [
        Problem(
            row.line,
            f"'{before.key}' has a new reference, and its old alternatives would still pass. "
            "Add the column 'alternatives': repeat those that are right, or leave it empty.",
        )
        for row in rows
        if (before := known.get(row.case.key))
        and before.alternatives
        and row.case.sql not in ("", before.sql)
        and "alternatives" not in row.case.model_fields_set
    ]


def _outdated(
    workspace: Workspace, rows: Sequence[CaseRow], known: Mapping[str, Case]
) -> list[str]:
    """The keys of rows that give a case as it was before an edit. An import may undo an import."""
    differing = {
        Kind.CASE.named(row.case.key): row.case
        for row in rows
        if row.case.key in known and not _agrees(row.case, known[row.case.key])
    }
    names = {
        name
        for name, content in earlier_contents(workspace, list(differing))
        if _agrees(differing[name], Case(**content))
    }
    if names:
        edited = dict(workspace.draft_items.values_list("name", "edited_at"))
        imports = workspace.audit_log.filter(action=IMPORTED, at__gte=min(edited[n] for n in names))
        for at, written in imports.values_list("at", "details"):
            names -= {name for name in names.intersection(written) if edited[name] <= at}
    return sorted(map(key_of, names))


def _agrees(given: Case, case: Case) -> bool:
    fields = given.model_fields_set - ({"order"} if given.order is None else set())
    return all(getattr(given, name) == getattr(case, name) for name in fields)


def _updated(known: Case | None, given: Case) -> Case:
    """A field for which the file has no column keeps its value."""
    if known is None or known.kind != given.kind:
        return given
    changes = {name: getattr(given, name) for name in given.model_fields_set}
    if (given.question, given.sql) != (known.question, known.sql):
        changes.setdefault("order", None)
    if given.sql != known.sql:  # Or a mistake in the new query would pass every empty answer.
        changes.setdefault("expects_empty", False)
    return known.but(**changes)
