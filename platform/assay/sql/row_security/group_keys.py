"""PostgreSQL lets a query group by a primary key and select the table's other columns.

A filtered subquery has no key, so those columns are added to GROUP BY. That changes no group.
"""

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from assay.sql.edits import Edit
from assay.sql.guard.names import Names, quote
from assay.sql.guard.scopes import Scopes, Source
from assay.sql.guard.statement import Statement


def grouping_edits(statement: Statement, names: Names) -> list[Edit]:
    edits = []
    scopes = Scopes(names)
    for select in statement.nodes:
        if isinstance(select, exp.Select) and (group := select.args.get("group")):
            grouped = [_meant(item, select, scopes) for item in group.expressions]
            added = [
                f"{quote(source.key, names.dialect)}.{quote(name, names.dialect)},"
                for source in scopes.sources(select)
                for name in _dependents(source, select, grouped, scopes, names)
            ]
            if added:
                position = _after_group_by(statement, group)
                edits.append(Edit(position, position, " ".join(added)))
    return edits


def _meant(item: exp.Expr, select: exp.Select, scopes: Scopes) -> exp.Expr:
    """The expression behind `GROUP BY 1` or an output's name."""
    for place, output in enumerate(select.expressions, 1):
        by_place = item.is_int and item.name == str(place)
        by_name = isinstance(item, exp.Column) and item.name == output.alias
        if by_place or (by_name and isinstance(item, exp.Column) and not scopes.owners(item)):
            meant: exp.Expr = output.unalias()
            return meant
    return item.unnest()


def _dependents(
    source: Source, select: exp.Select, grouped: list[exp.Expr], scopes: Scopes, names: Names
) -> list[str]:
    def columns_among(nodes: list[exp.Expr]) -> set[str]:
        return {
            names.key(node.this)
            for node in nodes
            if isinstance(node, exp.Column) and any(s is source for s in scopes.owners(node))
        }

    table, keys = source.table, columns_among(grouped)
    if not table or not table.primary_key:
        return []
    columns = list(zip(table.columns, source.columns, strict=False))
    if not keys.issuperset(key for column, key in columns if column.name in table.primary_key):
        return []
    used = columns_among(list(select.find_all(exp.Column)))
    every = "*" in used or any(isinstance(item, exp.Star) for item in select.expressions)
    return [
        key
        for column, key in columns
        if key not in keys and (every or key in used) and column.can_be_grouped
    ]


def _after_group_by(statement: Statement, group: exp.Group) -> int:
    inside = min(start for node in group.walk() if (start := node.meta_get("start")))
    openers = [t for t in statement.tokens if t.token_type == TokenType.GROUP_BY]
    return max(token.end + 1 for token in openers if token.start < inside)
