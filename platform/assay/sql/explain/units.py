"""Recognises a column that is right but for its unit, such as a fraction for a percentage."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from sqlglot import exp

from assay.sql.compare.forms.question import names_a_ratio
from assay.sql.compare.forms.words import words_of
from assay.sql.explain.explanation import Change
from assay.sql.explain.move import UNLIKELY, Move, bracketed, listed, put
from assay.sql.mutations import Clause, clauses, trees
from assay.sql.mutations.query import Query
from assay.sql.mutations.trees import Draft
from assay.sql.rows import Rows

# Wide enough for a rounded fraction. A factor is only ever a guess until the repair has run.
_ROUNDING = 0.1
_ROWS_BEYOND_CHANCE = 3


@dataclass(frozen=True)
class Factor:
    times: int  # Always a well-known one: any other would be a fact about the rows.
    is_too_small: bool

    def __str__(self) -> str:
        return f"{self.times:,} times too {'small' if self.is_too_small else 'large'}"

    def change(self, finding: str, remedy: str) -> Change:
        key = ["too-small" if self.is_too_small else "too-large", str(self.times)]
        return Change.of(Clause.UNIT, finding, remedy, key, f"Values {self}")


def nearest(ratio: float, tolerance: float) -> Factor | None:
    """The unit factor, if any, that is about the reference's value over the answer's."""
    if not 0 < ratio < math.inf:
        return None
    size = max(ratio, 1 / ratio)
    times = min(clauses.UNIT_FACTORS, key=lambda factor: abs(math.log(size / factor)))
    return Factor(times, ratio > 1) if math.isclose(size, times, rel_tol=tolerance) else None


def unit_moves(answer: Query, reference: Query, expected: Rows, actual: Rows) -> Iterator[Move]:
    """Found from the two results, so the queries need have nothing in common."""
    select = answer.tree
    if not isinstance(select, exp.Select) or select.is_star:
        return
    if len(expected.rows) != len(actual.rows) or len(select.expressions) != len(actual.columns):
        return
    # One count can be ten times another by chance. So where the queries have the same constants,
    # it takes several rows to show a unit, and any one or two clauses are a better explanation.
    is_in_the_text = _constants(answer) != _constants(reference)
    theirs, ours = _totals(expected), _totals(actual)
    # Two amounts that agree in several digits are not 100 times apart by chance.
    is_in_the_text |= any(_is_hundredfold(one, other) for one in ours for other in theirs)
    if not is_in_the_text and len(set(map(repr, expected.rows[:100]))) < _ROWS_BEYOND_CHANCE:
        return
    size = 1 if is_in_the_text else UNLIKELY
    labels = (*expected.columns, *actual.columns)
    is_ratio = any(names_a_ratio(words_of(label)) for label in labels) or any(
        0 < total <= len(expected.rows) for total in ours + theirs if total % 1
    )
    wanted = [total for total in theirs if total and not _has(ours, total)]
    scaled: dict[Factor, list[exp.Expr]] = defaultdict(list)
    for item, total in zip(select.expressions, ours, strict=True):
        for other in wanted if total and not _has(theirs, total) else ():
            if factor := nearest(other / total, _ROUNDING):
                scaled[factor].append(item.unalias())
    for factor, values in scaled.items():
        units = ["a percent", "a fraction"] if is_ratio else ["cents", "dollars"]
        given, due = units[::-1] if factor.is_too_small else units
        likeness = f", like {given} for {due}" if factor.times == 100 else ""
        for together in [[value] for value in values] + [values] * (len(values) > 1):
            finding = (
                f"gives {listed([answer.show(value) for value in together])} {factor}{likeness}"
            )
            remedy = f"{'multiplied' if factor.is_too_small else 'divided'} by {factor.times:,}"
            edit = partial(_rescale, together, factor, answer.dialect)
            yield Move(factor.change(finding, remedy), edit, size, is_main=False)


def _is_hundredfold(one: float, other: float) -> bool:
    small, large = sorted((one, other))
    return math.isclose(small * 100, large) and len(f"{small:.10g}".strip("0.")) > 2


def _constants(query: Query) -> list[Decimal]:
    items = (item for select in query.selects for item in select.expressions)
    products = (node for item in items for node in item.find_all(exp.Mul, exp.Div))
    operands = (operand for node in products for operand in node.iter_expressions())
    numbers = (Decimal(n.name) for n in operands if isinstance(n, exp.Literal) and n.is_number)
    return sorted(number for number in numbers if number != 1)


def _has(totals: list[float], total: float) -> bool:
    return any(math.isclose(total, other) for other in totals)


def _totals(result: Rows) -> list[float]:
    return [
        sum(abs(float(cell)) for cell in column if type(cell) in (int, float, Decimal))
        for column in zip(*result.rows, strict=True)
    ] or [0.0] * len(result.columns)


def _rescale(values: list[exp.Expr], factor: Factor, dialect: str, draft: Draft) -> None:
    for value in values:
        if clauses.call_name(value) == "ROUND" and value.expressions:  # Or digits would be lost.
            value = value.expressions[0]
        scaled = trees.read(f"1 {'*' if factor.is_too_small else '/'} {factor.times}.0", dialect)
        scaled.set("this", bracketed(draft[value].copy(), scaled))
        put(draft, value, scaled)
