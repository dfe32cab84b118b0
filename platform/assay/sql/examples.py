"""Applies an asker's access to example queries, whose literals can name rows."""

from collections.abc import Iterator
from itertools import product

from sqlglot import exp

from assay.sql.catalog import Table
from assay.sql.errors import QueryError, QueryRefused
from assay.sql.guard.names import Names, quote
from assay.sql.guard.scopes import Scopes
from assay.sql.guard.statement import refusing_surprises
from assay.sql.parsing import columns_read, parse
from assay.sql.warehouse import Reader


class ExampleFilter:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._is_of_others: dict[str, bool] = {}

    def may_show(self, sql: str) -> bool:
        """Not if the guard refuses it, or it names a value that only others' rows hold."""
        if not self._reader.allows(sql):
            return False
        if not self._reader.is_filtered or not self._reader.is_protected(sql):
            return True
        try:
            with refusing_surprises():
                lookups = list(self._lookups(sql))
        except QueryRefused:
            return False  # What cannot be checked is withheld.
        return not any(map(self._finds_only_others, lookups))

    def _lookups(self, sql: str) -> Iterator[str]:
        """For each value that the query compares with a column, a query for a row that has it."""
        catalog, dialect = self._reader.catalog, self._reader.dialect
        read = [
            (table, columns)
            for label, columns in columns_read(sql, catalog).items()
            if (table := catalog.table(label))
        ]
        tree = parse(sql, dialect)
        tables, scopes = [table for table, _ in read], Scopes(Names(catalog))
        unplaced = {id(node): node.name for node in _texts(tree, tables)}
        for kind, subject, value in _value_tests(tree):
            names = {column.name for column in subject.find_all(exp.Column)}
            test = kind(this=subject.transform(_unqualified), expression=value.copy())
            owner = _only_table(subject, scopes)
            for table in [owner] if owner else tables:
                if all(map(table.column, names)):
                    yield _lookup(table, test.sql(dialect), dialect)
            if owner:
                unplaced.pop(id(value), None)
        # What the other texts are compared with is unknown, so every column that is read is tried.
        for text, (table, columns) in product(sorted(set(unplaced.values())), read):
            cells = ", ".join(f"CAST({quote(name, dialect)} AS TEXT)" for name in sorted(columns))
            if cells:
                literal = exp.Literal.string(text).sql(dialect)
                yield _lookup(table, f"{literal} IN ({cells})", dialect)

    def _finds_only_others(self, lookup: str) -> bool:
        if not self._reader.is_protected(lookup):
            return False
        if lookup not in self._is_of_others:
            with self._reader.unfiltered_snapshot() as (filtered, unfiltered):
                try:
                    is_of_others = not filtered(lookup).rows and bool(unfiltered(lookup).rows)
                except QueryError:
                    is_of_others = True  # What cannot be checked is withheld.
            self._is_of_others[lookup] = is_of_others
        return self._is_of_others[lookup]


def _lookup(table: Table, condition: str, dialect: str) -> str:
    return f"SELECT 1 FROM {_written(table, dialect)} WHERE {condition} LIMIT 1"


def _texts(tree: exp.Expr, tables: list[Table]) -> Iterator[exp.Expr]:
    """Strings, and the quoted words that SQLite reads as strings because they name no column."""
    for node in tree.walk():
        is_quoted = isinstance(node, exp.Column) and not node.table and node.this.args.get("quoted")
        if node.is_string or (is_quoted and not any(table.column(node.name) for table in tables)):
            yield node


def _only_table(subject: exp.Expr, scopes: Scopes) -> Table | None:
    """The table that holds all its columns. Those of a subquery may come from any."""
    owners = [scopes.owners(column) for column in subject.find_all(exp.Column)]
    tables = [each[0].table if len(each) == 1 else None for each in owners]
    return tables[0] if all(table is tables[0] for table in tables) else None


def _value_tests(tree: exp.Expr) -> Iterator[tuple[type[exp.Expr], exp.Expr, exp.Expr]]:
    """The operator that finds a value's rows, the expression that it is compared with, and it."""
    for node in tree.walk():
        for subject, value in _compared(node):
            if value.find(exp.Column) and not subject.find(exp.Column):
                subject, value = value, subject
            is_plain = not any(side.find(exp.Query, exp.AggFunc) for side in (subject, value))
            if is_plain and subject.find(exp.Column) and _is_constant(value):
                kind = type(node) if isinstance(node, exp.Like | exp.ILike) else exp.EQ
                yield kind, subject, value


def _compared(node: exp.Expr) -> list[tuple[exp.Expr, exp.Expr]]:
    if isinstance(node, exp.EQ | exp.NEQ | exp.NullSafeEQ | exp.NullSafeNEQ | exp.Like | exp.ILike):
        if isinstance(node.expression, exp.Any | exp.All):
            return [(node.this, value) for value in node.expression.find_all(exp.Literal)]
        return [(node.this, node.expression)]
    if isinstance(node, exp.In):
        return [(node.this, value) for value in node.expressions]
    if isinstance(node, exp.Case) and node.this:
        return [(node.this, branch.this) for branch in node.args["ifs"]]
    return []


def _is_constant(value: exp.Expr) -> bool:
    return bool(value.find(exp.Literal)) and not value.find(exp.Column)


def _unqualified(node: exp.Expr) -> exp.Expr:
    return exp.Column(this=node.this) if isinstance(node, exp.Column) else node


def _written(table: Table, dialect: str) -> str:
    parts = [table.name] if table.label == table.name else [table.schema, table.name]
    return ".".join(quote(part, dialect) for part in parts)
