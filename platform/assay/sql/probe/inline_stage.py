"""PostgreSQL and DuckDB: each table in a query gives way to rows that are sent along with it."""

import json
from collections.abc import Callable
from functools import cache

from sqlglot import exp

from assay.sql.catalog import Column, Table
from assay.sql.guard.names import quote
from assay.sql.guard.reads import Reference, references
from assay.sql.guard.statement import Statement, read_statement, refusing_surprises
from assay.sql.plans import GIVEN_ROWS
from assay.sql.probe.budget import Budget
from assay.sql.probe.constraints import Database
from assay.sql.probe.reading import open_view
from assay.sql.probe.stage import Stage
from assay.sql.row_security.grouping import grouping_edits
from assay.sql.row_security.splicing import Edit, splice
from assay.sql.rows import Rows
from assay.sql.warehouse import Reader

_ROWS = {
    # The LIMIT tells the planner how few they are, or it would spend its time compiling the query.
    "postgres": "jsonb_array_elements(CAST({given} AS jsonb) -> 't{n}') AS given(cells) "
    "LIMIT jsonb_array_length(CAST({given} AS jsonb) -> 't{n}')",
    "duckdb": "(SELECT unnest(json_extract(CAST({given} AS JSON), '$.t{n}[*]')) AS cells) AS given",
}


class InlineStage(Stage):
    def __init__(
        self, reader: Reader, execute: Callable[[str, str, float], Rows], budget: Budget
    ) -> None:
        self._reader, self._execute, self._budget = reader, execute, budget
        self._names = reader.lineage.names
        self._tables = {table.label: (n, table) for n, table in enumerate(reader.catalog.tables)}
        self._rewritten = cache(self._rewrite)
        self._given = "{}"

    def computed_columns(self, table: Table) -> set[str]:
        return {column.name for column in table.columns if column.generated}

    def load(self, database: Database, *, backwards: bool = False) -> bool:
        given = {}
        for label, rows in database.items():
            n, table = self._tables[label]
            cells = [[row.get(column.name) for column in table.columns] for row in rows]
            given[f"t{n}"] = cells[::-1] if backwards else cells
        self._given = json.dumps(given)
        return True

    def run(self, sql: str) -> Rows:
        return self._execute(self._rewritten(sql), self._given, self._budget.for_query())

    def _rewrite(self, sql: str) -> str:
        with refusing_surprises():
            statement = read_statement(self._reader.checked(sql), self._names.dialect)
            return self._text(statement, references(statement, self._names))

    def _text(self, statement: Statement, found: list[Reference]) -> str:
        edits = [self._in_place_of(statement, each, each.table) for each in found if each.table]
        for node in statement.nodes:  # A subquery has no schema to qualify a column with.
            parts: list[exp.Expr] = [*node.parts[:-1]] if isinstance(node, exp.Column) else []
            if len(parts) > 1 and self._names.find(parts):
                edits.append(Edit(statement.span(parts[0])[0], statement.span(parts[-1])[0], ""))
        if statement.dialect == "postgres":
            edits += grouping_edits(statement, self._names)
        return splice(statement.text, edits)

    def _in_place_of(self, statement: Statement, reference: Reference, table: Table) -> Edit:
        start, end = statement.span(reference.parts[0], reference.parts[-1])
        before = statement.index(reference.parts[0]) - 1
        if statement.word(before) == "only":
            start = statement.tokens[before].start
        name = statement.text[slice(*statement.span(reference.parts[-1]))]
        rows = self._rows(table) + ("" if reference.node.alias else f" AS {name}")
        if statement.word(before) == "table":
            return Edit(statement.tokens[before].start, end, f"SELECT * FROM {rows}")
        return Edit(start, end, rows)

    def _rows(self, table: Table) -> str:
        dialect = self._names.dialect
        names = [quote(column.name, dialect) for column in table.columns]
        if view := open_view(table, self._reader):
            body = self._text(view.statement, view.references)
            listed = ", ".join(names)
            return f"(SELECT {listed} FROM ({body}) AS given({listed}))"
        stored = ", ".join(
            f"{_typed(f'cells ->> {place}', column)} AS {name}"
            for place, (column, name) in enumerate(zip(table.columns, names, strict=True))
        )
        source = _ROWS[dialect].format(given=GIVEN_ROWS, n=self._tables[table.label][0])
        rows = f"(SELECT {stored} FROM {source})"
        if not self.computed_columns(table):
            return rows
        shown = ", ".join(
            f"{_typed(column.generated, column)} AS {name}" if column.generated else name
            for column, name in zip(table.columns, names, strict=True)
        )
        return f"(SELECT {shown} FROM {rows} AS given)"


def _typed(value: str, column: Column) -> str:
    if "ENUM(" in column.type:  # DuckDB's catalog spells an enum out, and so must this.
        spelled = exp.Literal.string(json.dumps(column.type)).sql("duckdb")
        return f"from_json(to_json(({value})), {spelled})"
    collation = f" COLLATE {column.collation}" if column.collation else ""
    return f"CAST(({value}) AS {column.type}){collation}"
