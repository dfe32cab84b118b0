"""Cases and recorded answers, read from and written to files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError

from assay.agents.base import RecordedAnswer
from assay.agents.protocol import NotTheProtocol, read_queries, read_table
from assay.core.cases import Case
from assay.core.errors import InvalidInput
from assay.core.formatting import misspelt
from assay.core.values import Value, explain
from assay.files.parsed import excerpt, is_blank, trim
from assay.files.records import (
    entry_records,
    is_table,
    read_records,
    within_row_limit,
    write_records,
)
from assay.files.tables import Columns, Record, Unreadable, column_identity
from workspaces.cases.file_values import (
    ANSWER_COLUMNS,
    CASE_COLUMNS,
    EXPORTED_AS,
    BadValue,
    as_cell,
    read_value,
)
from workspaces.encryption import digest

_VALUES_LISTED = 30
_GRADED_BY = (
    *("instructions", "history", "alternatives", "chart", "order", "expects_empty"),
    *("forbid", "tolerance"),
)
# A file with both names of a field is a suite with answers added: its plain names are references.
_OWN_NAMES = {"sql": "answer_sql", "text": "answer_text", "chart": "answer_chart"}

V = TypeVar("V", bound=Value)


@dataclass(frozen=True)
class CaseRow:
    line: int
    case: Case  # Its model_fields_set holds the fields for which the file has a column or key.
    exported_as: str = ""


@dataclass(frozen=True)
class FileProblem:
    line: int
    cause: str


@dataclass(frozen=True)
class CaseFile:
    rows: list[CaseRow]
    problems: list[FileProblem]
    ignored_columns: list[str]


class _BadRow(Exception):
    def __init__(self, record: Record, causes: Iterable[str]) -> None:
        sheet = f"on sheet {excerpt(record.sheet)}, " if record.sheet else ""
        self.problem = FileProblem(record.line, sheet + "; ".join(causes))


def read_cases(name: str, data: bytes, *, where: Mapping[str, str] = {}) -> CaseFile:
    records = read_records(name, data, CASE_COLUMNS, under=["cases"])
    used = {_meaning(column) for column in where}
    ignored = [
        column.encode(errors="backslashreplace").decode()
        for column in _columns_of(records)
        if not CASE_COLUMNS.field_of(column) and _meaning(column) not in used
    ]
    _refuse_misspelt(ignored, _columns_of(records), name)
    for column, value in where.items():
        records = _matching(records, column, value, name)
    return CaseFile(*_cases(records, refuse_unknown=False), ignored)


def cases_from_yaml(entries: list[Any]) -> CaseFile:
    """The cases written inside a workspace file, where an unknown key is a mistake."""
    records = within_row_limit(entry_records(entries), "The list of cases")
    return CaseFile(*_cases(records, refuse_unknown=True), [])


def export_mark(case: Case) -> str:
    return f"v{digest(case.as_json())[:12]}"  # The letter keeps it text in a spreadsheet.


def write_cases(name: str, cases: Sequence[Case]) -> bytes:
    # Defaults are written too: importing the file must undo a later change to any field.
    records = [case.model_dump(mode="json") | {EXPORTED_AS: export_mark(case)} for case in cases]
    if is_table(name):
        records = [{field: as_cell(field, row[field]) for field in row} for row in records]
    return write_records(name, [*Case.model_fields, EXPORTED_AS], records, under="cases")


def read_answers(name: str, data: bytes) -> list[RecordedAnswer]:
    answers, problems = [], []
    records = read_records(name, data, ANSWER_COLUMNS, under=["answers", "cases"])
    columns = _columns_of(records)
    fields = {ANSWER_COLUMNS.field_of(column) for column in columns}
    has_references = any(
        _OWN_NAMES.get(CASE_COLUMNS.field_of(column) or "") in fields - {None} for column in columns
    )
    for record in records:
        try:
            answers.append(_answer(record, has_references=has_references))
        except _BadRow as bad:
            problems.append(f"  line {bad.problem.line}: {bad.problem.cause}")
    if problems:
        raise InvalidInput("\n".join([f"{name} has answers that cannot be read:", *problems]))
    if records and not fields & {"sql", "text", "answer_sql", "answer_text", "queries", "rows"}:
        raise InvalidInput(f"{name} has no column 'sql' or 'text'. It has {_listed(columns)}.")
    return answers


def _refuse_misspelt(ignored: Sequence[str], columns: Sequence[str], name: str) -> None:
    """Ignoring one of these would change what a case accepts."""
    given = {CASE_COLUMNS.field_of(column) for column in columns}
    missing = {column_identity(field): field for field in _GRADED_BY if field not in given}
    for column in ignored:
        if meant := misspelt(column_identity(column), missing):
            raise InvalidInput(
                f"{name} has a column {excerpt(column)}, which would be ignored. "
                f"Name it '{missing[meant]}' if you mean that, or else give it a different name."
            )


def _cases(
    records: Sequence[Record], *, refuse_unknown: bool
) -> tuple[list[CaseRow], list[FileProblem]]:
    rows, problems = [], []
    for record in records:
        try:
            fields = _fields(record, CASE_COLUMNS, refuse_unknown=refuse_unknown)
            exported_as = fields.pop(EXPORTED_AS, None) or ""
            rows.append(CaseRow(record.line, _build(Case, fields, record), exported_as))
        except _BadRow as bad:
            problems.append(bad.problem)
    return rows, problems


def _answer(record: Record, *, has_references: bool) -> RecordedAnswer:
    fields = _fields(record, ANSWER_COLUMNS, refuse_unknown=False)
    for field, own_name in _OWN_NAMES.items():
        if own_name in fields or has_references:
            fields[field] = fields.pop(own_name, None)
    try:
        read_queries(fields.get("queries"))
        columns, rows = read_table(fields.get("columns"), fields.get("rows"))
    except NotTheProtocol as fault:
        raise _BadRow(record, [str(fault)]) from None
    return _build(RecordedAnswer, fields | {"columns": columns, "rows": rows}, record)


def _fields(record: Record, columns: Columns, *, refuse_unknown: bool) -> dict[str, Any]:
    """The record's value for each field that it has a column for, or None where that is empty."""
    causes = [record.problem] if record.problem else []
    fields: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for column, cell in record.values:
        if not (field := columns.field_of(column)):
            if refuse_unknown:
                causes.append(f"unknown key {excerpt(column)}")
            continue
        try:
            value = read_value(field, cell)
        except BadValue as bad:
            causes.append(f"{excerpt(column)} {bad}")
            continue
        if fields.get(field) is None:
            fields[field], sources[field] = value, column
        elif value is not None and value != fields[field]:
            both = f"{excerpt(sources[field])} and {excerpt(column)}"
            causes.append(f"{both} both mean '{field}' and disagree; remove or rename one")
    if causes:
        raise _BadRow(record, causes)
    return fields


def _build(model: type[V], fields: Mapping[str, Any], record: Record) -> V:
    known = model.model_fields
    values = {
        field: known[field].default if value is None else value
        for field, value in fields.items()
        if value is not None or not known[field].is_required()
    }
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise _BadRow(record, explain(error)) from None


def _matching(records: Sequence[Record], column: str, wanted: str, name: str) -> list[Record]:
    """The records with that value, and those too broken to tell."""
    readable = [record for record in records if not record.problem]
    columns = _columns_of(readable)
    names = {other for other in columns if _meaning(other) == _meaning(column)}
    if readable and not names:
        raise InvalidInput(f"{name} has no column {excerpt(column)}. It has {_listed(columns)}.")
    kept, seen = [], set()
    for record in records:
        cells = [cell for other, cell in record.values if other in names]
        if causes := [f"{excerpt(column)} {c.cause}" for c in cells if isinstance(c, Unreadable)]:
            kept.append(Record(record.line, problem=causes[0], sheet=record.sheet))
            continue
        values = {_comparable(cell) for cell in cells if not is_blank(cell)} or {""}
        if record.problem or _comparable(wanted) in values:
            kept.append(record)
        seen |= values
    if not kept:
        there = f" That column holds {_listed(sorted(seen))}." if seen else ""
        raise InvalidInput(f"{name} has no row where {column} is {excerpt(wanted)}.{there}")
    return kept


def _comparable(cell: object) -> str:
    text = trim(str(cell))
    return text.lower() if text.lower() in ("true", "false") else text  # Excel saves TRUE.


def _meaning(column: str) -> str:
    return CASE_COLUMNS.field_of(column) or column_identity(column) or column


def _columns_of(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(column for record in records for column, _ in record.values))


def _listed(values: Sequence[str]) -> str:
    more = len(values) - _VALUES_LISTED
    listed = ", ".join(map(excerpt, values[:_VALUES_LISTED]))
    return f"{listed} and {more:,} more" if more > 0 else listed
