"""Mistakes in what a query computes: aggregates, grouping, units and NULLs."""

from collections.abc import Iterator

from sqlglot import exp

from assay.sql.mutations import clauses, keys
from assay.sql.mutations.clauses import Clause
from assay.sql.mutations.mistake import Mistake, swap
from assay.sql.mutations.query import Query
from assay.sql.mutations.trees import setting

_CONFUSED_WITH: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.Sum: exp.Avg,
    exp.Avg: exp.Sum,
    exp.Min: exp.Max,
    exp.Max: exp.Min,
}


def value_mistakes(query: Query, select: exp.Select) -> Iterator[Mistake]:
    yield from _grouping(query, select)
    if isinstance(select.parent, exp.Exists):  # What it selects is never read.
        return
    for node in (node for item in select.expressions for node in clauses.own_nodes(item)):
        if isinstance(node, exp.Count) and node.this:
            yield from _miscounts(query, select, node)
        elif type(node) in _CONFUSED_WITH and clauses.is_aggregate(node):
            if not keys.pick_one_row(query, select, clauses.group_keys(select)):
                other = _CONFUSED_WITH[type(node)](this=node.this.copy())
                yield swap(query, Clause.AGGREGATE, node, other)
        elif isinstance(node, exp.Mul | exp.Div):
            yield from _lost_factor(query, node)
        elif clauses.call_name(node) in ("COALESCE", "IFNULL") and node.expressions:
            yield from _lost_default(query, node)


def _lost_default(query: Query, call: exp.Expr) -> Iterator[Mistake]:
    if not keys.is_filled_in_result(query, value := call.expressions[0]):
        bare = exp.paren(value) if isinstance(value, exp.Binary) else value
        yield swap(query, Clause.COLUMN, call, bare)


def _miscounts(query: Query, select: exp.Select, count: exp.Count) -> Iterator[Mistake]:
    is_distinct = isinstance(count.this, exp.Distinct)
    value = clauses.argument(count)
    if not value.find(exp.Column):
        return
    if not keys.pick_one_row(query, select, [value, *clauses.group_keys(select)]):
        other = value.copy() if is_distinct else exp.Distinct(expressions=[value.copy()])
        yield swap(query, Clause.DISTINCT, count, exp.Count(this=other))
    if not is_distinct and not keys.is_filled_in_result(query, value):
        yield swap(query, Clause.AGGREGATE, count, exp.Count(this=exp.Star()))


def _lost_factor(query: Query, node: exp.Mul | exp.Div) -> Iterator[Mistake]:
    for part in ("expression", "this") if isinstance(node, exp.Mul) else ("expression",):
        factor = node.args[part]
        if factor.is_number and factor.to_py() in clauses.UNIT_FACTORS:
            unscaled = node.copy()  # With 1.0 for 100.0, a division stays a division of reals.
            unscaled.set(part, exp.Literal.number("1" if factor.is_int else "1.0"))
            yield swap(query, Clause.UNIT, node, unscaled)


def _grouping(query: Query, select: exp.Select) -> Iterator[Mistake]:
    grouped = clauses.group_keys(select)
    for key in grouped:
        others = [other for other in grouped if other is not key]
        if not keys.determine(query, select, others, key) and _runs_without(query, select, key):
            fewer = exp.Group(expressions=[other.copy() for other in others]) if others else None
            description = f"does not group by {query.show(query.meaning(key))}"
            yield Mistake(Clause.GROUPING, description, setting(select, "group", fewer))
    fields = query.sources(select)[0].fields.values() if grouped and query.sources(select) else ()
    fixed = keys.determined_fields(query, select, grouped)
    if finer := next((field.column() for field in fields if field not in fixed), None):
        more = exp.Group(expressions=[*(key.copy() for key in grouped), finer])
        description = f"also groups by {query.show(finer)}"
        yield Mistake(Clause.GROUPING, description, setting(select, "group", more))


def _runs_without(query: Query, select: exp.Select, key: exp.Expr) -> bool:
    shown = [node for item in select.expressions for node in clauses.own_nodes(item)]
    if not query.rules.shows_ungrouped_columns and query.meaning(key) in shown:
        return False
    needs_groups = select.args.get("having") or clauses.aggregates(select)
    stays_grouped = len(clauses.group_keys(select)) > 1 or any(map(clauses.is_aggregate, shown))
    return stays_grouped or not needs_groups
