"""Mistakes in which rows come back: DISTINCT, order, limit and set operations."""

from collections.abc import Iterator

from sqlglot import exp

from assay.sql.mutations import clauses, keys
from assay.sql.mutations.clauses import Clause
from assay.sql.mutations.mistake import Mistake
from assay.sql.mutations.query import Query
from assay.sql.mutations.trees import Draft, setting


def distinct_mistakes(query: Query, select: exp.Select) -> Iterator[Mistake]:
    if not keys.duplicates_matter(select) or keys.has_distinct_rows(query, select):
        return
    if select.args.get("distinct"):
        yield Mistake(Clause.DISTINCT, "drops `DISTINCT`", setting(select, "distinct", None))
    elif select is query.tree and not clauses.is_grouped(select) and _can_sort(query, select):
        yield Mistake(
            Clause.DISTINCT, "adds `DISTINCT`", setting(select, "distinct", exp.Distinct())
        )


def _can_sort(query: Query, select: exp.Select) -> bool:
    order, shown = select.args.get("order"), [item.unalias() for item in select.expressions]
    sorted_by = (query.meaning(key.this) for key in (order.expressions if order else ()))
    return not query.rules.distinct_sorts_by_selected_only or all(key in shown for key in sorted_by)


def order_mistakes(query: Query, block: exp.Expr) -> Iterator[Mistake]:
    order, limit = block.args.get("order"), block.args.get("limit")
    if isinstance(block.parent, exp.Exists) or _has_one_row(query, block):
        return
    if limit:
        yield Mistake(Clause.LIMIT, f"drops {query.show(limit)}", setting(block, "limit", None))
    is_cut = bool(limit or block.args.get("offset"))
    if order and (is_cut or block is query.tree):
        reverse = order.copy()
        # A key such as `x IS NULL` only says where the NULLs of the next key go.
        key = next((k for k in reverse.expressions if not k.find(exp.Is)), reverse.expressions[0])
        key.set("desc", not key.args.get("desc") or None)
        if not query.rules.nulls_always_last:
            key.set("nulls_first", not key.args.get("nulls_first"))
        description = f"uses {query.show(reverse)} for {query.show(order)}"
        yield Mistake(Clause.ORDER, description, setting(block, "order", reverse), not is_cut)
        description = f"drops {query.show(order)}"
        yield Mistake(Clause.ORDER, description, setting(block, "order", None), not is_cut)


def _has_one_row(query: Query, block: exp.Expr) -> bool:
    if not isinstance(block, exp.Select) or block.args.get("group"):
        return False
    return clauses.is_grouped(block) or keys.pick_one_row(query, block, [])


def set_mistakes(operation: exp.SetOperation) -> Iterator[Mistake]:
    name, is_distinct = clauses.operator_name(operation), operation.args.get("distinct")
    if not isinstance(operation, exp.Union):
        yield _other_operator(operation, distinct=True)
    elif keys.duplicates_matter(operation) and not clauses.is_in_recursion(operation):
        yield _other_operator(operation, distinct=not is_distinct)
    if not any(operation.args.get(part) for part in ("with_", "order", "limit")):
        description = f"drops the `{name}` and the query after it"
        yield Mistake(
            Clause.SET_OPERATION, description, lambda d: d[operation].replace(d[operation.this])
        )


def _other_operator(operation: exp.SetOperation, *, distinct: bool) -> Mistake:
    def edit(draft: Draft) -> None:
        draft[operation].replace(exp.Union(**{**draft[operation].args, "distinct": distinct}))

    new, old = "UNION" if distinct else "UNION ALL", clauses.operator_name(operation)
    return Mistake(Clause.SET_OPERATION, f"uses `{new}` for `{old}`", edit)
