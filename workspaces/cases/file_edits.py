"""Changes a file of cases to hold the draft's, and leaves alone each row that already does."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from assay.core.cases import Case
from assay.files.records import (
    edit_json_lines,
    edit_table,
    is_document,
    is_table,
    read_document,
    read_records,
)
from assay.files.splices import edit_document
from workspaces.cases.file_values import CASE_COLUMNS, EXPORTED_AS, as_cell
from workspaces.cases.files import CaseFile, export_mark, read_cases
from workspaces.cases.formats import ASSAY
from workspaces.cases.keys import key_from_question, with_keys
from workspaces.cases.references import BadCases, with_order_decided
from workspaces.cases.rows import CaseRow, place_of

Fields = dict[str, Any]
_DEFAULTS = Case.model_construct(question="").model_dump(mode="json")


class CaseEdits:
    """What must change in the rows of a file for it to hold `cases`."""

    def __init__(self, file: CaseFile, name: str, cases: Sequence[Case], dialect: str) -> None:
        self.file, self._rows, self._dialect = file, file.rows, dialect
        self._cases = {case.key: case for case in cases}
        self._keyed, problems = with_keys(file.rows, self._cases)
        if problems := [*file.problems, *problems]:
            raise BadCases(name, problems)

    @cached_property
    def changed(self) -> list[Fields | None]:
        """For each row, the fields that take another value. None where its case is gone."""
        return [self._changes(*pair) for pair in zip(self._rows, self._keyed, strict=True)]

    @cached_property
    def added(self) -> list[Fields]:
        held = {row.case.key for row in self._keyed}
        has_keys = not self._rows or any(row.case.key for row in self._rows)
        added = []
        for case in (case for case in self._cases.values() if case.key not in held):
            fields = case.as_json()
            if case.order == self._decided_order(case):
                fields.pop("order", None)
            if not has_keys and case.key == key_from_question(case.question):
                del fields["key"]
            added.append(fields)
        return added

    @property
    def is_empty(self) -> bool:
        return not self.added and all(each == {} for each in self.changed)

    @property
    def keys(self) -> list[str]:
        """In the order of the edited file, where rows stay in place and new ones come last."""
        return list(dict.fromkeys([*(row.case.key for row in self._keyed), *self._cases]))

    def are_made_in(self, file: CaseFile, name: str) -> bool:
        return CaseEdits(file, name, list(self._cases.values()), self._dialect).is_empty

    def entries(self, old: Sequence[Any]) -> list[Any]:
        """`old` has one entry for each row."""
        pairs = zip(old, self.changed, strict=True)
        return [_edited(entry, new) for entry, new in pairs if new is not None] + self.added

    def _changes(self, row: CaseRow, keyed: CaseRow) -> Fields | None:
        if (case := self._cases.get(keyed.case.key)) is None:
            return None
        said, wanted = (each.model_dump(mode="json") for each in (keyed.case, case))
        if row.case.order is None and case.order == self._decided_order(case):
            wanted["order"] = None
        changes = {name: value for name, value in wanted.items() if value != said[name]}
        if not row.case.key and "question" in changes:
            changes["key"] = case.key
        return changes | ({EXPORTED_AS: export_mark(case)} if changes and row.exported_as else {})

    def _decided_order(self, case: Case) -> bool | None:
        return with_order_decided(case.model_copy(update={"order": None}), self._dialect).order


def _edited(entry: Fields, changes: Fields) -> Fields:
    """Each field keeps the name that the entry gives it."""
    if not changes:
        return entry
    edited, named = {}, set()
    for key, value in entry.items():
        named.add(name := CASE_COLUMNS.field_of(str(key)) or "")
        if name not in changes:
            edited[key] = value
        elif changes[name] != _DEFAULTS.get(name):
            # A block of text ends in a line break, which a case does not keep.
            is_block = (
                isinstance(value, str) and isinstance(changes[name], str) and value[-1:] == "\n"
            )
            edited[key] = changes[name] + "\n" if is_block else changes[name]
    return edited | {name: value for name, value in changes.items() if name not in named}


def edit_case_file(
    path: Path, data: bytes | dict[str, bytes], edits: CaseEdits
) -> dict[Path, bytes] | None:
    """What the file is to hold, if it must change. None where Assay cannot make these edits."""
    name, file = str(path), edits.file
    if edits.is_empty:
        return {}
    if not isinstance(data, bytes) or file.format != ASSAY.name:
        return None
    edited = _edited_file(name, data, file, edits)
    after = read_cases(name, edited) if edited is not None else None
    if edited is None or not after or after.problems:
        return None
    return {path: edited} if edits.are_made_in(after, name) else None


def _edited_file(name: str, data: bytes, file: CaseFile, edits: CaseEdits) -> bytes | None:
    if file.left_out and is_document(name):
        return None
    if is_document(name):
        old = read_document(name, data)
        new = edits.entries(old if isinstance(old, list) else old["cases"])
        document = new if isinstance(old, list) else {**old, "cases": new}
        return edit_document(data, document, is_json=name.lower().endswith(".json"))
    records = read_records(name, data, CASE_COLUMNS, under=[])
    by_place = {place_of(record): record for record in records}
    changed = [
        (by_place[row.place], changes)
        for row, changes in zip(file.rows, edits.changed, strict=True)
        if changes != {}
    ]
    if not is_table(name):
        lines = {record.line: new and _edited(dict(record.values), new) for record, new in changed}
        return edit_json_lines(data, lines, edits.added)
    rows = {(record.sheet, record.line): new and _cells(new) for record, new in changed}
    return edit_table(name, data, CASE_COLUMNS, rows, [_cells(each) for each in edits.added])


def _cells(fields: Fields) -> dict[str, str | bool]:
    return {name: as_cell(name, value) for name, value in fields.items()}
