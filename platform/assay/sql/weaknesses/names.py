"""Finds the names in a query that the warehouse no longer has."""

from collections.abc import Iterator

from sqlglot import exp

from assay.sql.mutations.query import Query, scopes
from assay.sql.weaknesses.report import Kind, Weakness

_BUILT_IN = {"rowid", "oid", "_rowid_", "ctid"}


def lost_names(query: Query) -> Weakness | None:
    """For a query that does not run. It has no way to tell a misspelling from a change."""
    sources = (source for select in query.selects for source in query.sources(select))
    tables = [
        f"table `{'.'.join(part.name for part in source.node.parts)}`"
        for source in sources
        if isinstance(source.node, exp.Table) and isinstance(source.node.this, exp.Identifier)
        if not (source.table or source.body)
    ]
    names = tables or [f"column `{column.name}`" for column in _unknown_columns(query)]
    missing = " and no ".join(dict.fromkeys(names))
    sentence = f"The reference does not run: the warehouse has no {missing} that it can read."
    return Weakness(Kind.SCHEMA_CHANGE, sentence) if names else None


def _unknown_columns(query: Query) -> Iterator[exp.Column]:
    for column in query.tree.find_all(exp.Column):
        sources = [source for select in scopes(column) for source in query.sources(select)]
        if column.is_star or column.name.casefold() in _BUILT_IN:
            continue
        is_known = query.field(column) or query.meaning(column) is not column
        if sources and all(source.fields for source in sources) and not is_known:
            yield column
