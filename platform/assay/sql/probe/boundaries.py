"""Values for several columns at once, which put a computed comparison at its turning point."""

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from random import Random
from typing import Any

from sqlglot import exp

from assay.sql.probe.constraints import Spot
from assay.sql.probe.query_inputs import QueryInputs
from assay.sql.probe.shapes import FIRST_DAY, Kind, Shape, as_moment, as_number
from assay.sql.probe.targets import Predicate, Targets

Values = dict[Spot, list[Any]]  # Two in a column are for two rows.
Boundary = Callable[[Random], Values]
Formula = Callable[[Mapping[Spot, float]], float]
_ARITHMETIC: dict[type[exp.Expr], Callable[[float, float], float]] = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
    exp.IntDiv: operator.truediv,
    exp.Mod: operator.mod,
    exp.Pow: lambda a, b: float(abs(a) ** b),
}
_ROUND_NUMBERS = (1, 1, 2, 4, 5, 10, 20, 100, 1000, 0.5, 0)
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_NUDGES = (0, 0, 0, 0, 1, -1, 43_200, -43_200, 86_400, -86_400, 172_800, -172_800)
_CLOCK = re.compile(r"'now'|\bnow\(|current_(date|timestamp)|\b(today|age)\(", re.IGNORECASE)


def boundaries(
    inputs: QueryInputs, targets: Targets, shapes: Mapping[Spot, Shape]
) -> list[Boundary]:
    found: list[Boundary] = []
    for comparison in dict.fromkeys(targets.computed):
        left, _, right = comparison
        spots = {s: shapes[s] for s in inputs.spots(left) + inputs.spots(right) if s in shapes}
        moments = [spot for spot, shape in spots.items() if shape.kind is Kind.MOMENT]
        numbers = {spot: shape for spot, shape in spots.items() if shape.kind is Kind.NUMBER}
        if moments:
            text = " ".join(
                each.sql(inputs.dialect)
                for side in (left, right)
                for each in (
                    side,
                    *(d for p in inputs.parts(side) for d in inputs.definitions(p)),
                )
            )
            parts = (*inputs.parts(left), *inputs.parts(right))
            uses = sum(isinstance(part, exp.Column) and bool(inputs.spots(part)) for part in parts)
            if uses > 1 or _CLOCK.search(text) or left.find(exp.Sub, exp.Add, exp.DateDiff):
                found.append(_Dates(moments, text))
        elif numbers:
            found.append(partial(_solve, _gap(comparison, inputs), numbers))
    return found


def today() -> datetime:
    """Without the time of day, so that a seed gives the same rows all day."""
    return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)


def _gap(comparison: Predicate, inputs: QueryInputs) -> Formula:
    left, right = _formula(comparison.left, inputs), _formula(comparison.right, inputs)
    return lambda values: left(values) - right(values)


def _formula(node: Any, inputs: QueryInputs, depth: int = 30) -> Formula:
    """Roughly its value on one row. A function or an aggregate stands for its first argument."""
    if not isinstance(node, exp.Expr) or isinstance(node, exp.Count) or not depth:
        return lambda _: 1.0
    inner = partial(_formula, inputs=inputs, depth=depth - 1)
    if isinstance(node, exp.Literal):
        return lambda _: as_number(node.name) or 0.0
    if apply := _ARITHMETIC.get(type(node)):
        left, right = inner(node.this), inner(node.expression)
        return lambda values: apply(left(values), right(values))
    if isinstance(node, exp.Neg):
        negated = inner(node.this)
        return lambda values: -negated(values)
    if isinstance(node, exp.Case):
        return inner(node.args["ifs"][0].args["true"])
    if definitions := inputs.definitions(node):
        return inner(definitions[0])
    if isinstance(node, exp.Column) and (spots := inputs.spots(node)):
        return lambda values: values.get(spots[0], 1.0)
    return inner(node.expressions[0] if node.expressions and not node.this else node.this)


def _solve(gap: Formula, shapes: Mapping[Spot, Shape], random: Random) -> Values:
    """Fixes all columns but one, and looks for a root that the last column can hold exactly."""
    values: dict[Spot, float] = {}
    for _ in range(8):
        values = {
            spot: round(random.choice(_ROUND_NUMBERS), shape.places)
            for spot, shape in shapes.items()
        }
        free = random.choice(list(shapes))
        with suppress(ArithmeticError, ValueError):
            root = _root(gap, values, free)
            values[free] = round(root, shapes[free].places)
            if abs(values[free] - root) < 1e-9 and root >= 0:
                break
    values[free] += random.choice((0, 0, 0, 1, -1)) * shapes[free].step
    return {spot: [value] for spot, value in values.items()}


def _root(gap: Formula, values: Mapping[Spot, float], free: Spot) -> float:
    a, b = 1.0, 2.0
    for _ in range(30):
        at_a, at_b = gap({**values, free: a}), gap({**values, free: b})
        if abs(at_b) < 1e-12:
            break
        a, b = b, b - at_b * (b - a) / (at_b - at_a)
    return b


class _Dates:
    """Sets dates apart by the comparison's own numbers, from each other or from a fixed date."""

    def __init__(self, spots: list[Spot], text: str) -> None:
        self._spots = spots
        written = r"\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d)?"
        self._anchors = list(filter(None, map(as_moment, re.findall(written, text))))
        if _CLOCK.search(text):
            self._anchors.append(today())
        numbers = re.findall(r"(?<![\w.])\d+(?:\.\d+)?", re.sub(written, "", text))
        self._amounts = [float(number) for number in numbers] or [0, 1]
        hints = {"%Y": "year", "365": "year", "%m": "month", "%s": "second", "86400": "second"}
        hints |= {"24": "hour", "3600": "hour", "1440": "minute", "60": "minute", "/ 7": "week"}
        self._units = [unit for unit in _SECONDS | _MONTHS if unit in text.lower()] * 2
        self._units += [unit for hint, unit in hints.items() if hint in text] + ["day"]

    def __call__(self, random: Random) -> Values:
        spots = random.sample(self._spots, len(self._spots))
        start = FIRST_DAY + timedelta(
            days=random.randrange(-400, 100), hours=random.choice((0, 12))
        )
        values: Values = {spot: [] for spot in spots}
        if self._anchors:
            start = random.choice(self._anchors)
        else:
            values[spots.pop() if len(spots) > 1 else spots[0]].append(start)
        for spot in spots:
            amount = random.choice(self._amounts) * random.choice((1, -1))
            with suppress(OverflowError, ValueError):
                moved = _moved(start, amount, random.choice(self._units))
                values[spot].append(moved + timedelta(seconds=random.choice(_NUDGES)))
        return values


def _moved(start: datetime, amount: float, unit: str) -> datetime:
    if unit in _SECONDS:
        return start + timedelta(seconds=amount * _SECONDS[unit])
    year, month = divmod(start.year * 12 + start.month - 1 + int(amount * _MONTHS[unit]), 12)
    return start.replace(year=year, month=month + 1, day=1) + timedelta(days=start.day - 1)
