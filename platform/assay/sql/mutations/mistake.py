"""One mistake, as an edit that has yet to be made."""

from dataclasses import dataclass

from sqlglot import exp

from assay.sql.mutations.clauses import Clause
from assay.sql.mutations.query import Query
from assay.sql.mutations.trees import Edit, replacing


@dataclass(frozen=True)
class Mistake:
    clause: Clause
    description: str
    edit: Edit
    only_reorders: bool = False


def swap(query: Query, clause: Clause, old: exp.Expr, new: exp.Expr) -> Mistake:
    return Mistake(clause, f"uses {query.show(new)} for {query.show(old)}", replacing(old, new))
