"""A query with one mistake in it, for each mistake that could change its result."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from assay.core.sanitize import storable
from assay.sql.catalog import Catalog
from assay.sql.errors import QueryRefused
from assay.sql.guard.statement import refusing_surprises
from assay.sql.mutations.clauses import Clause
from assay.sql.mutations.filters import filter_mistakes
from assay.sql.mutations.joins import join_mistakes
from assay.sql.mutations.mistake import Mistake
from assay.sql.mutations.query import Query
from assay.sql.mutations.rows import distinct_mistakes, order_mistakes, set_mistakes
from assay.sql.mutations.values import value_mistakes

MOST_MUTANTS = 100
LONGEST_SQL = 10_000  # Each edit copies and writes the whole tree.


@dataclass(frozen=True, slots=True, kw_only=True)
class Mutant:
    sql: str
    clause: Clause
    description: str  # Follows "An answer that": "drops `status = 'paid'`".
    only_reorders: bool = False  # Then it is no mistake where order is free.

    def as_json(self) -> dict[str, str]:
        return {
            "sql": storable(self.sql),
            "clause": self.clause.value,
            "description": storable(self.description),
        }


def mutants(sql: str, catalog: Catalog) -> list[Mutant]:
    """Always the same ones, in the same order. None for a very long or unparsable query."""
    if len(sql) > LONGEST_SQL:
        return []
    with suppress(QueryRefused), refusing_surprises():
        return list(_each_mutant(Query(sql, catalog)))
    return []


def _each_mutant(query: Query) -> Iterator[Mutant]:
    seen = {query.edited()}
    for mistake in _mistakes(query):
        if len(seen) > MOST_MUTANTS:
            return
        if (sql := query.edited(mistake.edit)) not in seen:
            seen.add(sql)
            yield Mutant(
                sql=sql,
                clause=mistake.clause,
                description=mistake.description,
                only_reorders=mistake.only_reorders,
            )


def _mistakes(query: Query) -> Iterator[Mistake]:
    for select in query.selects:
        for find in (filter_mistakes, join_mistakes, value_mistakes, distinct_mistakes):
            yield from find(query, select)
        yield from order_mistakes(query, select)
    for operation in query.tree.find_all(exp.SetOperation):
        yield from set_mistakes(operation)
        yield from order_mistakes(query, operation)
