"""Which values are like those that a column holds today, where its type allows many more."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from assay.sql.compare.forms.words import sequence
from assay.sql.probe.shapes import Kind, Shape, as_number

_PIECE = re.compile(r"([^\W\d_]+|\d+)")
_MONTHS = frozenset(name.casefold() for name in (*calendar.month_name, *calendar.month_abbr))
_DAYS = frozenset(name.casefold() for name in (*calendar.day_name, *calendar.day_abbr))
_PERIODS = {"year": (1800, 2100), "yr": (1800, 2100), "quarter": (1, 4), "month": (1, 12)}
_VALUES_THAT_SHOW_WHOLENESS = 5
_EXAMPLES = 12


@dataclass(frozen=True, slots=True)
class NumberLikeness:
    """Whole numbers, and for a year, a quarter or a month only those of the calendar."""

    bounds: tuple[int, int] | None = None
    start: int = 1

    @property
    def breach(self) -> str:
        return "an impossible period" if self.bounds else "a fraction"

    def fits(self, value: Any) -> bool:
        number = as_number(value)
        if number is None or not number.is_integer():
            return False
        return not self.bounds or self.bounds[0] <= number <= self.bounds[1]

    def nth(self, n: int) -> Any:
        if not self.bounds:
            return n
        low, high = self.bounds
        return low + (self.start - low + n - 1) % (high - low + 1)

    def examples(self) -> list[Any]:
        return [self.nth(n) for n in (1, 2, 3, 0, 4, 7, 10, 12, -30)] if self.bounds else []

    def condition(self, column: str, dialect: str) -> str:
        number = f"CAST({column} AS DECIMAL(38, 8))"
        within = " AND {} BETWEEN {} AND {}".format(number, *self.bounds) if self.bounds else ""
        return f"{number} = ROUND({number}){within}"


@dataclass(frozen=True, slots=True)
class TextLikeness:
    """Texts with words, numbers, names of months and separators where today's have them."""

    today: tuple[str, ...]  # The first ones each have another outline.
    outlines: frozenset[str]
    breach = "a text of another shape"

    def fits(self, value: Any) -> bool:
        return _outline(str(value)) in self.outlines

    def nth(self, n: int) -> Any:
        """One of today's texts, with other words and numbers in it."""
        pieces = _PIECE.split(self.today[(n - 1) % len(self.today)])
        numbers = [i for i, piece in enumerate(pieces) if piece.isdecimal()]
        for i, piece in enumerate(pieces):
            if _outline(piece) == "a":
                word = Shape(Kind.TEXT).nth(n + i // 2) * (2 + (n + i) % 5)
                pieces[i] = word.upper() if piece.isupper() else word
                pieces[i] = word.capitalize() if piece.istitle() else pieces[i]
        if numbers:
            old = pieces[i := numbers[n % len(numbers)]]
            if len(old) >= 4:
                pieces[i] = old[:-1] + str(n % 10)
            else:  # Several numbers may be a date, in which none can be above 12.
                pieces[i] = str(n * 4 if len(numbers) == 1 else n % 12 + 1).zfill(len(old))
        return "".join(pieces)

    def examples(self) -> list[Any]:
        return [*map(self.nth, range(1, _EXAMPLES + 1)), *self.today[:_EXAMPLES]]

    def condition(self, column: str, dialect: str) -> str:
        """As near to `fits` as LIKE can say."""
        patterns = {
            _PIECE.sub(lambda m: "_%" if _outline(m[0]) in ("a", "9") else m[0], text)
            for text in self.today
        }
        literals = (exp.convert(pattern).sql(dialect) for pattern in sorted(patterns))
        return " OR ".join(f"{column} LIKE {literal}" for literal in literals)


Likeness = NumberLikeness | TextLikeness


def number_likeness(name: str, today: Sequence[Any], *, may_be_whole: bool) -> Likeness | None:
    if not today or not all(map(NumberLikeness().fits, today)):
        return None
    # `month_sales`, `term_months` and `visits_per_month` hold no month.
    words = list(sequence(name))
    is_amount = name.casefold().endswith("s") or not {"per", "this", "last"}.isdisjoint(words)
    if words and not is_amount and (bounds := _PERIODS.get(words[-1])):
        period = NumberLikeness(bounds, int(max(map(float, today))))
        if all(map(period.fits, today)):
            return period
    return NumberLikeness() if may_be_whole and len(today) >= _VALUES_THAT_SHOW_WHOLENESS else None


def text_likeness(today: Sequence[Any]) -> Likeness | None:
    if not today or not all(isinstance(value, str) for value in today):
        return None
    by_outline = {_outline(text): text for text in today}
    return TextLikeness(tuple(dict.fromkeys([*by_outline.values(), *today])), frozenset(by_outline))


def _outline(text: str) -> str:
    """'M 9, 9' for 'May 4, 2021', and 'a a' for 'Ada Lovelace'."""

    def sign(piece: re.Match[str]) -> str:
        word = piece[0].casefold()
        if word.isdecimal():
            return "9"
        return "M" if word in _MONTHS else "D" if word in _DAYS else "a"

    return _PIECE.sub(sign, text)
