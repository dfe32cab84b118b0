"""Which columns of a result could show a masked column. Where that is unclear, all of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from assay.sql.catalog import Catalog, Table
from assay.sql.errors import QueryRefused
from assay.sql.guard.lineage import Lineage
from assay.sql.guard.names import Names
from assay.sql.guard.reads import references
from assay.sql.guard.scopes import Scopes, Source, find_cte
from assay.sql.guard.statement import Statement, read_statement, refusing_surprises
from assay.sql.rows import Rows
from assay.sql.warehouse import Reader

MASK = "•••"
# Each can read a column without a node that names it, as in DuckDB's `email.upper()`.
_UNNAMED = (exp.Star, exp.PositionalColumn, exp.Dot)


class _Unclear(Exception):
    pass


@dataclass(frozen=True)
class Masked:
    """The columns to mask in one query's result."""

    flags: Sequence[bool] | None  # None where it is all of them.
    has_pivot: bool = False  # Then even a column's name may be a value.

    @property
    def is_any(self) -> bool:
        return self.flags is None or any(self.flags)

    def columns(self, names: Sequence[str]) -> list[str]:
        return [MASK if self.has_pivot else name for name in names]

    def row(self, row: Sequence[Any]) -> list[Any]:
        flags = self.flags if self.flags and len(self.flags) == len(row) else None
        if flags is None:
            return [MASK] * len(row) if self.is_any else list(row)
        return [MASK if flag else cell for flag, cell in zip(flags, row, strict=True)]


class Masks:
    """A label is `table.column`, or a column's name alone for every table that has one."""

    def __init__(self, lineage: Lineage, labels: Collection[str]) -> None:
        self._lineage, self._names = lineage, lineage.names
        self._labels = [label.casefold().rpartition(".")[::2] for label in labels]

    def of_query(self, sql: str) -> Masked:
        try:
            with refusing_surprises():
                statement = read_statement(sql, self._names.dialect)
                tables = [each.table for each in references(statement, self._names) if each.table]
                if not any(map(self._may_show, tables)):
                    return Masked(())
                if statement.tree.find(exp.Pivot):
                    return Masked(None, has_pivot=True)
                return Masked(self._of_statement(statement))
        except (_Unclear, QueryRefused):
            return Masked(None)

    def of_table(self, table: Table) -> list[bool]:
        own = self._named_in(table)
        beneath = self._lineage.beneath(table)
        if beneath is not None and not any(any(self._named_in(each)) for each in beneath):
            return own
        view = self._lineage.view(table) if table.is_view and beneath else None
        # A view in another schema may read a bare name differently.
        if view and table.schema == self._names.catalog.search_path[0]:
            try:
                through = self._of_statement(view.statement)
                return [ours or theirs for ours, theirs in zip(own, through, strict=True)]
            except (_Unclear, ValueError):
                pass
        return [True] * len(own)

    def _named_in(self, table: Table) -> list[bool]:
        family = [table, *self._lineage.ancestors(table)]
        names = {
            column
            for holder, column in self._labels
            if holder in ("", "*") or any(each.is_called(holder) for each in family)
        }
        return [column.name.casefold() in names for column in table.columns]

    def _may_show(self, table: Table) -> bool:
        return any(self.of_table(table))

    def _of_statement(self, statement: Statement) -> list[bool]:
        if statement.tree.find(exp.Pivot):
            raise _Unclear
        return _Reading(self, self._names).outputs(statement.tree)


class _Reading:
    """Follows the columns of one statement back to their tables."""

    def __init__(self, masks: Masks, names: Names) -> None:
        self._masks, self._names, self._scopes = masks, names, Scopes(names)
        self._known: dict[int, list[bool] | None] = {}

    def outputs(self, query: exp.Expr) -> list[bool]:
        if id(query) not in self._known:
            self._known[id(query)] = None
            self._known[id(query)] = self._outputs(query)
        if (flags := self._known[id(query)]) is None:  # It reads itself.
            raise _Unclear
        return flags

    def _outputs(self, query: exp.Expr) -> list[bool]:
        if isinstance(query, exp.Subquery):
            return self.outputs(query.this)
        if isinstance(query, exp.SetOperation) and not query.args.get("by_name"):
            left, right = self.outputs(query.this), self.outputs(query.expression)
            if len(left) == len(right):
                return [one or other for one, other in zip(left, right, strict=True)]
        if not isinstance(query, exp.Select):
            raise _Unclear
        return [flag for item in query.expressions for flag in self._of_item(item, query)]

    def _of_item(self, item: exp.Expr, select: exp.Select) -> list[bool]:
        if not (isinstance(item, exp.Star | exp.Column) and item.is_star):
            if any(_calls(node, "COLUMNS") for node in item.walk()):
                raise _Unclear
            return [self._shows(item)]
        star, sources = item.find(exp.Star), self._scopes.sources(select)
        # These join or rename columns, which moves the others.
        is_merged = any(join.args.get("using") or join.method for join in select.find_all(exp.Join))
        if is_merged or (star and any(star.args.values())):
            raise _Unclear
        owners = self._scopes.owners(item) if isinstance(item, exp.Column) else sources
        if not owners:
            raise _Unclear
        return [flag for source in owners for flag in self._of_source(source)]

    def _shows(self, item: exp.Expr) -> bool:
        for node in item.walk(prune=lambda node: _calls(node, "COUNT")):
            if isinstance(node, _UNNAMED):
                return True
            if isinstance(node, exp.Column) and (node.is_star or self._is_masked(node)):
                return True
        return False

    def _is_masked(self, column: exp.Column) -> bool:
        """Also where it names no column that is known, such as a whole row or an alias."""
        key, found = self._names.key(column.this), []
        for source in self._scopes.owners(column):
            flags = self._of_source(source)
            if len(flags) != len(source.columns):
                return True
            found += [flag for name, flag in zip(source.columns, flags, strict=True) if name == key]
        return not found or any(found)

    def _of_source(self, source: Source) -> list[bool]:
        node = source.node
        if source.table:
            return self._masks.of_table(source.table)
        if isinstance(node, exp.Subquery):
            return self.outputs(node.this)
        is_named = isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)
        if cte := is_named and find_cte(node, self._names.key(node.this), self._names):
            return self.outputs(cte.this)
        raise _Unclear


def _calls(node: exp.Expr, function: str) -> bool:
    return (node.name if isinstance(node, exp.Anonymous) else node.key).upper() == function


class MaskedReader:
    """A reader whose rows may be shown, stored or sent to a model."""

    def __init__(self, reader: Reader, masks: Masks | None) -> None:
        self._reader, self._masks = reader, masks

    @property
    def catalog(self) -> Catalog:
        return self._reader.catalog

    def query(self, sql: str) -> Rows:
        result = self._reader.query(sql)
        masked = self._masks.of_query(sql) if self._masks else Masked(())
        if not masked.is_any:
            return result
        rows = [tuple(masked.row(row)) for row in result.rows]
        return Rows(tuple(masked.columns(result.columns)), rows)

    def distinct_values(self, table: str, column: str) -> Sequence[Any] | None:
        found = self.catalog.table(table)
        named = found.column(column) if found else None
        if (
            self._masks
            and found
            and named
            and self._masks.of_table(found)[found.columns.index(named)]
        ):
            return None
        return self._reader.distinct_values(table, column)
