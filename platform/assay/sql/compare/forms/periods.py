"""Reads a column's values as periods of time, however they are labelled."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import partial
from typing import Any

from assay.sql.compare import cells
from assay.sql.compare.columns import Column
from assay.sql.compare.forms.fields import Field
from assay.sql.compare.forms.words import is_total
from assay.sql.compare.tolerance import is_number

Period = tuple[int | None, int]  # The year, where it is given, and the place within it.
Periods = dict[Any, Period]  # By cell.

_MONTHS = [
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
]
_DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_SHORT_YEAR = r"'?(?P<year>\d\d|\d{4})"
_GAP = r"[ ,./_-]*"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_QUARTER = r"(?:q|quarter ?)(?P<n>[1-4])"
_WEEK = r"(?:w|week ?)(?P<n>\d\d?)"
_SPELLINGS = {
    "year": [rf"(?:cy|year|y)? ?{_YEAR}"],
    "quarter": [
        rf"(?:{_YEAR}{_GAP})?{_QUARTER}",
        _QUARTER + _GAP + _SHORT_YEAR,
        rf"(?P<n>[1-4])q{_GAP}{_SHORT_YEAR}",
    ],
    "month": [
        rf"(?:{_YEAR}{_GAP})?{_NAME}",
        _NAME + _GAP + _SHORT_YEAR,
        rf"{_YEAR}(?:[-/._ ]|-?m)(?P<n>\d\d?)",
        rf"(?P<n>\d\d?)[-/. ]{_YEAR}",
    ],
    "week": [rf"(?:{_YEAR}{_GAP})?{_WEEK}", _WEEK + _GAP + _YEAR],
    "weekday": [_NAME],
    "hour": [r"(?P<n>\d\d?)(?::00(?::00)?|h)"],
}
_REMARK = re.compile(r"\([a-z \u2013-]+\)$")  # As in "Q1 (Jan-Mar)".
_NUMBERED = rf"(?:{_YEAR}[-/]?)?(?P<n>\d\d?)"  # It takes the query to say what it numbers.
_RANGES = {"quarter": range(1, 5), "month": range(1, 13), "week": range(54), "hour": range(24)}
_RANGES |= {"weekday": range(8), "year": range(1)}
_DAY_FORMATS = [
    *("%Y/%m/%d", "%Y%m%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%d-%b-%Y"),
]


def read_periods(column: Column, field: Field) -> dict[str, Periods]:
    """For each unit of time that explains all of the values, the period of each."""
    values = [cell for cell in column.distinct if cell is not None and not is_total(cell)]
    found = {unit: periods for unit, read in _readers(field) if (periods := _all(values, read))}
    if "week" in field.periods and "month" not in field.periods:
        found.pop("month", None)  # Both write 2024-05.
    return found


def _all(values: list[Any], read: Callable[[Any], Period | None]) -> Periods | None:
    periods = {}
    for cell in values:
        if (period := read(cell)) is None:
            return None
        periods[cell] = period
    return periods if len(set(periods.values())) == len(periods) else None


def _readers(field: Field) -> Iterator[tuple[str, Callable[[Any], Period | None]]]:
    for unit in _SPELLINGS:
        yield unit, partial(_period_of, unit=unit, field=field)
    for form in _DAY_FORMATS:
        yield "day first" if form.startswith("%d") else "day", partial(_day_as, form=form)
    for unit in ("day", "day first"):  # 03/04/2024 can be read in both ways.
        yield unit, lambda cell: (day.year, day.toordinal()) if (day := _day(cell)) else None


def _period_of(cell: Any, unit: str, field: Field) -> Period | None:
    return _spelled(cell, unit, field) or _begun(cell, unit, field)


def _spelled(cell: Any, unit: str, field: Field) -> Period | None:
    if is_number(cell) and cell == int(cell):
        cell = str(int(cell))
        if unit not in field.periods:
            return None
    if not isinstance(cell, str):
        return None
    text = " ".join(_REMARK.sub("", cell.casefold()).split())
    is_numbered = unit in field.periods and unit != "year"
    for pattern in _SPELLINGS[unit] + [_NUMBERED] * is_numbered:
        if found := re.fullmatch(pattern, text):
            return _period(found.groupdict(), unit, field)
    return None


def _period(parts: dict[str, str], unit: str, field: Field) -> Period | None:
    year = int(parts["year"]) if parts.get("year") else None
    if year is not None and year < 100:
        year += 2000
    if name := parts.get("name"):
        names = _DAYS if unit == "weekday" else _MONTHS
        return next(((year, n) for n, each in enumerate(names, 1) if each.startswith(name)), None)
    number = int(parts.get("n") or 0)
    if number not in _RANGES[unit]:
        return None
    return year, (number - field.monday) % 7 + 1 if unit == "weekday" else number


def _begun(cell: Any, unit: str, field: Field) -> Period | None:
    """A day that stands for the period that it begins or ends, if the query says so."""
    named = field.periods - {"period"}
    finest = next((each for each in ("week", "quarter", "month", "year") if each in named), None)
    if not field.periods or finest not in (None, unit) or (day := _day(cell)) is None:
        return None
    if unit == "week":
        return day.isocalendar()[:2] if day.isoweekday() == 1 else None
    if (months := {"year": 12, "quarter": 3, "month": 1}.get(unit)) is None:
        return None
    begins = day.day == 1 and (day.month - 1) % months == 0
    ends = day.day == monthrange(day.year, day.month)[1] and day.month % months == 0
    place = 0 if unit == "year" else (day.month - 1) // months + 1
    return (day.year, place) if begins or ends else None


def _day(cell: Any) -> date | None:
    moment = cells.moment(cell)
    return moment.date() if isinstance(moment, datetime) and moment.time() == time() else None


def _day_as(cell: Any, form: str) -> Period | None:
    if isinstance(cell, str) and len(cell) >= 8:
        with suppress(ValueError):
            day = datetime.strptime(" ".join(cell.replace(",", " ").split()), form)
            return day.year, day.toordinal()
    return None
