"""Finds a row of totals, and checks it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from assay.sql.compare.columns import Column
from assay.sql.compare.forms.fields import Field, Kind, Table, is_aggregate
from assay.sql.compare.forms.numbers import places_of, read_numbers
from assay.sql.compare.forms.words import is_total, words_of
from assay.sql.compare.tolerance import Tolerance, is_number
from assay.sql.rows import Row


@dataclass(frozen=True)
class Total:
    body: Table  # The other rows.
    row: Row

    def unchecked(self) -> list[int] | None:
        """The columns whose total the other rows cannot give. None where they give another."""
        doubtful, has_figures = [], False
        for j, field in enumerate(self.body.fields):
            numbers = read_numbers(Column([self.row[j], *self.body.column(j)]), field)
            if numbers is None or self.row[j] is None or _is_key(field):
                continue
            has_figures = True
            whole, *parts = numbers.column.values
            is_rounded = field.is_rounded or not field.expressions
            is_sum = adds_up(whole, parts, is_rounded=is_rounded)
            if field.kind in (Kind.MINIMUM, Kind.MAXIMUM):
                extreme = min if field.kind is Kind.MINIMUM else max
                if whole != extreme(filter(is_number, parts), default=None):
                    return None
            elif field.kind in (Kind.AVERAGE, Kind.QUOTIENT) or field.has_distinct:
                if not (is_sum and field.is_share and round(float(whole), 1) in (1, 100)):
                    doubtful.append(j)
            elif not is_sum:
                if field.kind in (Kind.COUNT, Kind.SUM):
                    return None
                doubtful.append(j)
        return doubtful if has_figures else None


def find_total(table: Table, tree: exp.Expr | None) -> Total | None:
    """The one row that is labelled as a total, or that a ROLLUP or a UNION left unlabelled."""
    keys = [j for j, field in enumerate(table.fields) if not field.is_aggregate]
    rows = table.rows
    found = [
        n for n, row in enumerate(rows) if any(_is_label(row[j], table.fields[j]) for j in keys)
    ]
    adds_rows = tree and tree.find(exp.Union, exp.Rollup, exp.Cube, exp.GroupingSets)
    if not found and adds_rows and keys:
        found = [n for n, row in enumerate(rows) if all(row[j] is None for j in keys)]
    if len(found) != 1 or len(rows) < 2:
        return None
    [n] = found
    body = table.with_rows([*rows[:n], *rows[n + 1 :]])
    if any(_names_a_row(rows[n][j], body.column(j)) for j in keys):
        return None
    return Total(body, rows[n])


def _names_a_row(label: Any, others: Sequence[Any]) -> bool:
    """Beside a row for "refunded", one for "Total refunded" is no total of all the rows."""
    said = words_of(label) if is_total(label) else None
    return bool(said) and any(isinstance(cell, str) and words_of(cell) == said for cell in others)


def _is_label(cell: Any, field: Field) -> bool:
    return is_total(cell) and (cell in field.texts or not field.expressions)


def _is_key(field: Field) -> bool:
    """Such as the 1 by which a query sorts its total last."""
    is_literal = bool(field.expressions) and not (field.columns or field.is_aggregate)
    return is_literal or field.is_id or field.reads_a_date


def adds_up(whole: Any, parts: Sequence[Any], *, is_rounded: bool) -> bool:
    numbers = [float(part) for part in parts if is_number(part)]
    if not is_number(whole):
        return not numbers
    total = math.fsum(numbers)
    if is_rounded:  # Each may be half a unit out.
        unit = 10.0 ** -max(places_of(Column([*numbers, float(whole)])), 0)
        return bool(abs(total - float(whole)) <= unit * (len(numbers) + 1) / 2)
    return Tolerance(places=8).agree(total, whole) or Tolerance().agree(total, whole)


def ungrouped(tree: exp.Expr | None, dialect: str) -> str | None:
    """A query for the reference's measures over all of its groups at once."""
    if not isinstance(tree, exp.Select) or not tree.args.get("group"):
        return None
    if any(tree.args.get(part) for part in ("having", "qualify", "limit", "offset")):
        return None
    whole = tree.copy()
    for part in ("group", "order"):
        whole.set(part, None)
    items = [i if any(map(is_aggregate, i.walk())) else exp.null() for i in whole.expressions]
    whole.set("expressions", items)
    return whole.sql(dialect)
