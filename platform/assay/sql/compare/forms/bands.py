"""Which values each label of a CASE stands for, and whether the label's words say so."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

from sqlglot import exp

from assay.sql.compare.forms import words
from assay.sql.compare.forms.fields import Field

_RELATIONS: dict[type[exp.Expr], Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
_ANY_OTHER = "\0"  # Stands for every text that the query does not name.
_NULL = "\1"
_SORTING_PREFIX = re.compile(r"^\d\d?([.):_] ?| - )(?=[^\d\s])")
_FIGURE = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?) ?(k|m|b|bn|thousand|million|billion)?(?![a-z])")
_SIZES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
_BELOW = re.compile(
    r"[<≤]|\b(under|below|less|fewer|up ?to|at most|before|pre|until|lower|younger|earlier)\b"
)
_ABOVE = re.compile(
    r"[>≥]|\+|\b(over|above|more|plus|and up|at least|after|post|since|higher|older|later)\b"
)
# A label may give its bounds in minutes or in dollars where the column has milliseconds or cents.
_UNIT_FACTORS = {
    "second|sec": (1000,),
    "min|minute": (60, 60_000),
    "hour|hr": (60, 3600, 3_600_000),
    "%|percent": (0.01,),
    "mb": (1e6, 2**20),
    "cent": (100,),
}
_HIGH = frozenset({"high", "long", "expensive", "premium", "heavy", "major", "tall", "pricey"})
_LOW = frozenset({"low", "short", "cheap", "budget", "light", "minor", "affordable"})
_RANKS = frozenset({"rank", "ranking", "position", "place", "priority", "finish"})


class _Unreadable(Exception):
    """The conditions do more than compare one expression with fixed values."""


@dataclass(frozen=True)
class Bands:
    subject: Field
    labels: Mapping[Any, str]  # By sample value. Numbers ascend, from and to infinity.

    @property
    def is_numeric(self) -> bool:
        return _ANY_OTHER not in self.labels

    def paired_with(self, answer: "Bands") -> dict[str, str]:
        """For each label, the answer's for the same values, if all of those say what they mean."""
        if self._quantity != answer._quantity or not all(map(answer.says, answer.labels.values())):
            return {}
        if self.is_numeric:
            sides = [[label for label, _ in groupby(b.labels.values())] for b in (self, answer)]
        else:
            values = self.labels.keys() | answer.labels.keys()
            sides = [
                [b.labels.get(v, b.labels[_ANY_OTHER]) for v in values] for b in (self, answer)
            ]
        if len(sides[0]) != len(sides[1]):
            return {}
        pairs = set(zip(*sides, strict=True))
        is_one_to_one = len(pairs) == len(set(sides[0])) == len(set(sides[1]))
        is_opposed = any(self._pole(one) * self._pole(other) < 0 for one, other in pairs)
        return dict(pairs) if is_one_to_one and not is_opposed else {}

    def says(self, label: str) -> bool | None:
        """Whether the label describes its own values. None where its words do not show."""
        own = [value for value, each in self.labels.items() if each == label]
        if not own:
            return None
        said = words.meaning(label)
        if _NULL in self.labels and len(self.labels) == 2 and said & self.subject.terms:
            return ("not" in said or "missing" in said) == (_NULL in own) or None
        if not self.is_numeric:
            if _ANY_OTHER in own:
                return words.is_the_rest(label) or None
            is_named = "domestic" in said or all(
                words.correspond([value], [label]) for value in own
            )
            return (is_named and not words.is_the_rest(label)) or None
        if (stated := self._states_bounds(label, own)) is not None:
            return stated
        if "not" in said or self.subject.terms & _RANKS:
            return None
        place = (own[-1] == math.inf) - (own[0] == -math.inf)
        if self._pole(label) or "medium" in said:
            return self._pole(label) == place or None
        return words.is_the_rest(label) or None

    def _states_bounds(self, label: str, own: Sequence[float]) -> bool | None:
        text = _SORTING_PREFIX.sub("", label.casefold()).replace("_", " ")
        is_below, is_above = bool(_BELOW.search(text)), bool(_ABOVE.search(text))
        figures = list(self._figures(text))
        is_an_ordinal = len(figures) == 1 and max(figures[0]) < 10 and is_below == is_above
        if not figures or "not" in words.meaning(label):
            return None
        edges = [value for value in self.labels if isinstance(value, _Edge)]
        lower = [edge for edge in edges if edge <= own[0]][-1:]
        upper = [edge for edge in edges if edge >= own[-1]][:1]
        if len(figures) > 1:
            is_true = _is_near(figures[0], lower or [0]) and _is_near(figures[-1], upper)
        else:
            bounds = lower + upper if is_below == is_above else upper if is_below else lower
            is_true = _is_near(figures[0], bounds)
        return None if is_an_ordinal and not is_true else is_true

    def _figures(self, text: str) -> Iterator[list[float]]:
        """For each number in the text, what it could be in the column's own unit."""
        said = " ".join(words.sequence(text) + tuple(self.subject.terms & {"cent"}))
        factors: list[float] = [1]
        for unit, each in _UNIT_FACTORS.items():
            factors += each if re.search(rf"\b({unit})\b", said) else ()
        found = _FIGURE.findall(re.sub(r"(?<=\d)(?=min|sec|h|mb|s\b)", " ", text))
        for digits, size in found:
            sizes = {_SIZES.get(size, 1), _SIZES.get(size or found[-1][1], 1)}  # As in "10-20k".
            yield [float(digits.replace(",", "")) * s * f for s in sizes for f in factors]

    def _pole(self, label: str) -> int:
        said, is_age = words.meaning(label), "age" in self.subject.terms
        high = _HIGH | ({"old", "older", "senior"} if is_age else set())
        low = _LOW | ({"young", "younger", "junior"} if is_age else set())
        return bool(said & high) - bool(said & low)

    @property
    def _quantity(self) -> tuple[object, ...]:
        """Equal for two subjects that rise together, whatever their units."""
        subject = self.subject
        turns = sum(isinstance(node, exp.Sub | exp.Neg) for node in subject.nodes)
        return self.is_numeric, {c.name.casefold() for c in subject.columns}, subject.kind, turns


class _Edge(float):
    """A number that a condition names, as against a sample between two of them."""


def read_bands(field: Field) -> Bands | None:
    choice = next((node for node in field.nodes if isinstance(node, exp.Case | exp.If)), None)
    if choice is None or len(field.expressions) != 1:
        return None
    branches = choice.args["ifs"] if isinstance(choice, exp.Case) else [choice]
    operand = choice.this if isinstance(choice, exp.Case) else None
    last = choice.args.get("default") or choice.args.get("false")
    outcomes = [*(branch.args["true"] for branch in branches), last]
    if not all(each is None or each.is_string for each in outcomes):
        return None
    tests = [operand.eq(branch.this) if operand else branch.this for branch in branches]
    compared = [each for test in tests for each in test.find_all(exp.Predicate)]
    subjects = [operand] if operand else [each.this.unnest() for each in compared]
    if len(set(subjects)) != 1:
        return None
    try:
        labels = {}
        for value in _samples([value for each in compared for value in _operands(each)]):
            taken = next((n for n, test in enumerate(tests) if _holds(test, value)), -1)
            if outcome := outcomes[taken]:
                labels[value] = outcome.name
            elif value == _ANY_OTHER:
                labels[value] = "other"
    except _Unreadable:
        return None
    return Bands(Field(label="", origin=0, expressions=(subjects[0],)), labels)


def _operands(test: exp.Expr) -> list[Any]:
    if isinstance(test, exp.Is) and isinstance(test.expression, exp.Null):
        return [_NULL]
    parts = [part for part in test.iter_expressions() if part is not test.this]
    if not parts or not all(part.is_string or part.is_number for part in parts):
        raise _Unreadable
    return [part.name if part.is_string else float(part.to_py()) for part in parts]


def _samples(named: Sequence[Any]) -> list[Any]:
    if all(isinstance(value, str) for value in named):
        return [*named, _ANY_OTHER]
    if any(isinstance(value, str) for value in named):
        raise _Unreadable
    edges = sorted(set(named))
    between = [(low + high) / 2 for low, high in pairwise(edges) if high - low not in (1, 0.01)]
    return sorted([-math.inf, *map(_Edge, edges), *between, math.inf])


def _holds(test: exp.Expr, value: Any) -> bool:
    match test := test.unnest():
        case exp.And() | exp.Or():
            combined = all if isinstance(test, exp.And) else any
            return combined(_holds(part, value) for part in (test.this, test.expression))
        case exp.Not():
            return not _holds(test.this, value)
        case exp.In() | exp.Is():
            return (value in _operands(test)) != bool(test.args.get("negate"))
        case exp.EQ() | exp.NEQ():
            return _RELATIONS[type(test)](value, *_operands(test))
        case exp.Between() if not isinstance(value, str):
            low, high = _operands(test)
            return bool(low <= value <= high)
        case exp.LT() | exp.LTE() | exp.GT() | exp.GTE() if not isinstance(value, str):
            return _RELATIONS[type(test)](value, *_operands(test))
    raise _Unreadable


def _is_near(readings: Sequence[float], bounds: Sequence[float]) -> bool:
    """A band that ends below 25 is labelled "to 24" as often as "under 25"."""
    return any(
        abs(reading - bound) <= (1 if float(bound).is_integer() else 0.011)
        for reading in readings
        for bound in bounds
    )
