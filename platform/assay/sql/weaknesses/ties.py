"""Finds a LIMIT that keeps some rows and leaves out others with as good a claim."""

from contextlib import suppress
from functools import partial

from sqlglot import exp

from assay.sql.compare import compare_rows
from assay.sql.errors import QueryError
from assay.sql.guard.statement import refusing_surprises
from assay.sql.mutations.query import Query
from assay.sql.mutations.runner import VariantRunner
from assay.sql.mutations.trees import Draft
from assay.sql.weaknesses.report import Kind, Weakness


def tie_at_limit(query: Query, runner: VariantRunner) -> Weakness | None:
    """Settles each cut's ties one way and then the other, and sees whether the result changes."""
    for block in query.tree.find_all(exp.Select, exp.SetOperation):
        cut = block.args.get("limit") or block.args.get("offset")
        if not cut:
            continue
        with suppress(QueryError):  # As where PostgreSQL is asked to sort JSON.
            with refusing_surprises():
                width = len(query.outputs(block))
                both = [query.edited(partial(_settle, block, width, way)) for way in (False, True)]
            if width and not compare_rows(*map(runner.run, both)).match:
                order = block.args.get("order")
                how = f"rows that tie under {query.show(order)}" if order else "rows in no order"
                sentence = f"{query.show(cut)} cuts through {how}, so chance picks which are kept."
                return Weakness(Kind.TIE_AT_LIMIT, sentence)
    return None


def _settle(block: exp.Expr, width: int, descending: bool, draft: Draft) -> None:
    order = draft[block].args.get("order") or exp.Order()
    for position in range(1, width + 1):
        key = exp.Literal.number(position)
        order.append(
            "expressions", exp.Ordered(this=key, desc=descending, nulls_first=not descending)
        )
    draft[block].set("order", order)
