"""Mistakes in WHERE, HAVING and the filters of a join."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from assay.sql.mutations import clauses, keys
from assay.sql.mutations.clauses import Clause
from assay.sql.mutations.mistake import Mistake, swap
from assay.sql.mutations.query import Query
from assay.sql.mutations.trees import Draft

_OTHER_BOUNDARY = {exp.GT: exp.GTE, exp.GTE: exp.GT, exp.LT: exp.LTE, exp.LTE: exp.LT}
_ALWAYS_TRUE_OF_A_COUNT = {(exp.GT, "0"), (exp.GTE, "1")}


def filter_mistakes(query: Query, select: exp.Select) -> Iterator[Mistake]:
    for condition in clauses.conditions(select):
        # Without its join condition, a query could keep a warehouse busy for hours.
        if query.is_join_condition(condition):
            continue
        shown, place = query.show(condition), clauses.holder(condition)
        if not _always_holds(query, condition) and not clauses.is_in_recursion(select):
            yield Mistake(Clause.FILTER, f"drops {shown}", partial(_drop, condition))
        for other in _misspellings(condition):
            yield swap(query, Clause.FILTER, condition, other)
        if isinstance(place, exp.Join) and place.side == "LEFT":
            description = f"moves {shown} from the LEFT JOIN to WHERE"
            yield Mistake(Clause.FILTER, description, partial(_to_where, select, condition))


def _drop(condition: exp.Expr, draft: Draft) -> None:
    clauses.drop_condition(draft[condition])


def _to_where(select: exp.Select, condition: exp.Expr, draft: Draft) -> None:
    _drop(condition, draft)
    clauses.add_condition(draft[select], "where", condition.copy())


def _always_holds(query: Query, condition: exp.Expr) -> bool:
    if tested := keys.not_null_test(condition):
        return keys.is_filled_without(query, tested, condition)
    if isinstance(counted := condition.args.get("this"), exp.Count):
        is_trivial = (type(condition), condition.text("expression")) in _ALWAYS_TRUE_OF_A_COUNT
        return is_trivial and keys.is_filled_in_result(query, counted.this)
    return not condition.find(exp.Column, exp.Func, exp.Query)


def _misspellings(condition: exp.Expr) -> Iterator[exp.Expr]:
    parts = condition.copy().args
    match condition:
        case exp.GT() | exp.GTE() | exp.LT() | exp.LTE():
            yield _OTHER_BOUNDARY[type(condition)](**parts)
        case exp.Between():
            low = exp.GTE(this=parts["this"], expression=parts["low"])
            high = exp.LT(this=parts["this"].copy(), expression=parts["high"])
            yield exp.And(this=low, expression=high)
        case exp.Or():
            yield from (parts["this"], parts["expression"])
        case exp.In() if len(condition.expressions) > 1:
            yield exp.In(this=parts["this"], expressions=parts["expressions"][:-1])
        case exp.Not() if not keys.not_null_test(condition):
            yield parts["this"]
        case exp.NEQ():
            yield exp.EQ(**parts)
        case exp.Like() | exp.ILike() if "%" in condition.right.name and not parts.get("negate"):
            exact = exp.Literal.string(condition.right.name.strip("%"))
            yield exp.EQ(this=parts["this"], expression=exact)
        case exp.EQ() if isinstance(condition.right, exp.Literal):
            if other := _near_miss(condition.right):
                yield exp.EQ(this=parts["this"], expression=other)


def _near_miss(value: exp.Literal) -> exp.Literal | None:
    """The next number, or the same word in another letter case."""
    text = value.name
    if text.isdecimal():
        return exp.Literal(this=str(int(text) + 1).zfill(len(text)), is_string=value.is_string)
    other = text.capitalize() if text.islower() else text.lower()
    return exp.Literal.string(other) if value.is_string and other != text else None
