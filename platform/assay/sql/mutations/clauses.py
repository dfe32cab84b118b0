"""The kinds of clause that a mistake can be in, and how to reach each in a tree."""

from collections.abc import Iterator
from enum import StrEnum

from sqlglot import exp

FILTERS = {"where": exp.Where, "having": exp.Having, "qualify": exp.Qualify}
AGGREGATE_NAMES = {
    *("TOTAL", "MEDIAN", "MODE", "STDDEV", "STDDEV_POP", "STDDEV_SAMP", "VARIANCE", "VAR_POP"),
    *("VAR_SAMP", "GROUP_CONCAT", "STRING_AGG", "ARRAY_AGG", "LIST", "BOOL_AND", "BOOL_OR"),
    *("COUNT_IF", "ANY_VALUE", "ARG_MAX", "ARG_MIN", "PERCENTILE_CONT", "PERCENTILE_DISC"),
}
# Percentages, metric and binary prefixes, and units of time.
UNIT_FACTORS = (
    *(10, 100, 1000, 10**6, 10**9, 1024, 1024**2, 1024**3),
    *(7, 12, 24, 60, 365, 1440, 3600, 60_000, 86_400, 3_600_000),
)


class Clause(StrEnum):
    FILTER = "filter"
    JOIN = "join"
    JOIN_TYPE = "join type"
    JOIN_CONDITION = "join condition"
    FAN_OUT = "fan-out"
    TABLE = "table"
    GROUPING = "grouping"
    AGGREGATE = "aggregate"
    DISTINCT = "distinct"
    COLUMN = "column"
    UNIT = "unit"
    ORDER = "order"
    LIMIT = "limit"
    SET_OPERATION = "set operation"


def call_name(node: exp.Expr) -> str:
    return node.name.upper() if isinstance(node, exp.Anonymous) else ""


def is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.Min | exp.Max):
        return not node.expressions  # With several arguments, SQLite's are scalar.
    return isinstance(node, exp.AggFunc) or call_name(node) in AGGREGATE_NAMES


def argument(call: exp.Expr) -> exp.Expr:
    """What an aggregate reads, with or without DISTINCT."""
    value: exp.Expr = call.this.expressions[0] if isinstance(call.this, exp.Distinct) else call.this
    return value


def own_nodes(node: exp.Expr) -> Iterator[exp.Expr]:
    """Everything in the node but for what its subqueries hold."""
    return node.dfs(prune=lambda part: part is not node and isinstance(part, exp.Query))


def aggregates(select: exp.Expr) -> list[exp.Expr]:
    found = filter(is_aggregate, own_nodes(select))
    return [node for node in found if not _is_windowed(node)]


def _is_windowed(call: exp.Expr) -> bool:
    whole = call.parent if isinstance(call.parent, exp.Filter) else call
    return isinstance(whole.parent, exp.Window) and whole.arg_key == "this"


def group_keys(select: exp.Select) -> list[exp.Expr]:
    group = select.args.get("group")
    return list(group.expressions) if group else []


def is_grouped(select: exp.Select) -> bool:
    return bool(select.args.get("group") or aggregates(select))


def joins(select: exp.Select) -> list[exp.Join]:
    return list(select.args.get("joins") or [])


def without_brackets(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def conjuncts(node: exp.Expr | None) -> list[exp.Expr]:
    if node is None:
        return []
    node = without_brackets(node)
    if isinstance(node, exp.And):
        return [*conjuncts(node.left), *conjuncts(node.right)]
    return [node]


def conditions(select: exp.Select) -> list[exp.Expr]:
    """Each ANDed part of the query's ON, WHERE, HAVING and QUALIFY clauses."""
    wholes = [join.args.get("on") for join in joins(select)]
    wholes += [select.args[name].this for name in FILTERS if select.args.get(name)]
    parts = (part for whole in wholes for part in conjuncts(whole))
    return [part for part in parts if part != exp.true()]


def holder(condition: exp.Expr) -> exp.Expr:
    """The join, or the WHERE, HAVING or QUALIFY, that a condition stands in."""
    return condition.find_ancestor(exp.Join, exp.Where, exp.Having, exp.Qualify) or condition


def add_condition(owner: exp.Expr, place: str, condition: exp.Expr) -> None:
    """`place` is "on" for a join, and one of FILTERS for a SELECT."""
    present = owner.args.get(place)
    present = present.this if present and place != "on" else present
    if present and present != exp.true():
        left, right = (
            exp.Paren(this=part) if isinstance(part, exp.Or) else part
            for part in (present, condition)
        )
        condition = exp.And(this=left, expression=right)
    owner.set(place, condition if place == "on" else FILTERS[place](this=condition))


def drop_condition(condition: exp.Expr) -> None:
    while isinstance(condition.parent, exp.Paren):
        condition = condition.parent
    parent = condition.parent
    if isinstance(parent, exp.Connector):
        parent.replace(parent.right if parent.left is condition else parent.left)
    elif isinstance(parent, exp.Join):
        parent.set("on", exp.true())
    elif parent:
        parent.pop()


def is_in_recursion(block: exp.Expr) -> bool:
    """Whether it reads the CTE that it defines. With a filter less or ALL added, it may not end."""
    cte = block.find_ancestor(exp.CTE)
    names = {table.name.casefold() for table in block.find_all(exp.Table)}
    return cte is not None and cte.alias.casefold() in names


def set_side(join: exp.Expr, side: str) -> None:
    join.set("side", side or None)
    join.set("kind", None)


def join_name(side: str) -> str:
    return f"{side or 'INNER'} JOIN"


def operator_name(operation: exp.Expr) -> str:
    return operation.key.upper() + ("" if operation.args.get("distinct") else " ALL")
