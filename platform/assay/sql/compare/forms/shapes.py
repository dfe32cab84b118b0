"""Rearranges columns, so that two results with the same facts have the same shape."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

from sqlglot import exp

from assay.core.verdicts import Form
from assay.sql.compare.columns import Column
from assay.sql.compare.forms import words
from assay.sql.compare.forms.fields import Field, Table, sources_of
from assay.sql.compare.forms.numbers import read_numbers
from assay.sql.compare.forms.periods import Periods, read_periods
from assay.sql.compare.forms.question import Question
from assay.sql.compare.forms.totals import adds_up
from assay.sql.compare.forms.values import MOST_LABELS
from assay.sql.errors import QueryError
from assay.sql.rows import Row, RunQuery

MOST_NAME_PARTS = 8
MOST_LOOKED_UP = 1000
SAMPLED_ROWS = 50


@dataclass(frozen=True)
class Shape:
    """Two results to compare, and the forms that it took to bring them this far."""

    ours: Table
    theirs: Table
    forms: tuple[Form, ...] = ()
    # Does to other rows of the reference, such as tied ones, what was done to its result.
    # None once rows have been added or removed.
    view: Callable[[Table], Table] | None = lambda table: table

    def with_ours(self, change: Callable[[Table], Table], *forms: Form) -> "Shape":
        view = self.view
        after = (lambda table: change(view(table))) if view else None
        return Shape(change(self.ours), self.theirs, (*self.forms, *forms), after)


@dataclass(frozen=True)
class _Merge:
    """Several columns that another result holds as one."""

    parts: tuple[int, ...]
    cell: Callable[[Row], Any]
    field: Field

    def beside(self, table: Table) -> Table:
        fields = list(table.fields)
        if self.field.form is Form.PERIOD_LABEL:
            # A bare quarter that is labelled `quarter` must not be held to the other's `quarter`.
            for i in self.parts[1:]:
                fields[i] = replace(fields[i], label=f"{fields[i].label} alone")
        return Table(fields, table.rows).extended(self.field, list(map(self.cell, table.rows)))

    def in_place(self, table: Table) -> Table:
        return self.beside(table).without(self.parts)


def merged(shape: Shape) -> Shape:
    """With names, and years and months, joined on the side that has them apart."""
    for find in (_name_merges, _period_merges):
        for merge in list(find(shape.theirs, shape.ours)):
            shape = replace(shape, theirs=merge.beside(shape.theirs))
        while merge_of_ours := next(find(shape.ours, shape.theirs), None):
            shape = shape.with_ours(merge_of_ours.in_place)
    return shape


def _name_merges(apart: Table, joined: Table) -> Iterator[_Merge]:
    sample = apart.rows[:SAMPLED_ROWS]
    texts = [i for i in _text_columns(apart) if not apart.fields[i].form][:MOST_NAME_PARTS]
    for target in _text_columns(joined):
        wanted, field = set(filter(_is_text, joined.column(target))), joined.fields[target]
        if field.form or any(_share(sample, _joiner([i], ""), wanted) > 0.5 for i in texts):
            continue
        options = [
            (_share(sample, cell := _joiner(parts, gap), wanted), parts, cell)
            for parts in (*permutations(texts, 2), *permutations(texts, 3))
            for gap in (" ", ", ", " - ")
            if not _is_backwards([apart.fields[i] for i in parts], gap)
        ]
        share, parts, cell = max(options, key=lambda option: option[0], default=(0, (), str))
        if share:
            fields = [apart.fields[i] for i in parts]
            whose = frozenset.intersection(*(each.words for each in fields)) - {"name"}
            label = " ".join([*sorted(whose), "(joined)"])
            yield _Merge(
                parts, cell, Field(label=label, origin=fields[0].origin, form=Form.JOINED_NAME)
            )


def _is_backwards(parts: Sequence[Field], gap: str) -> bool:
    """As a destination is before its origin. After a comma, a first name may come last."""
    return any(
        later in parts[0].words and earlier in parts[-1].words
        for earlier, later in words.OPPOSITES
        if earlier != "first" or gap == " "
    )


def _joiner(parts: Sequence[int], gap: str) -> Callable[[Row], Any]:
    return lambda row: gap.join(str(row[i]) for i in parts if row[i] not in (None, "")) or None


def _share(rows: Sequence[Row], cell: Callable[[Row], Any], wanted: set[Any]) -> float:
    return sum(cell(row) in wanted for row in rows) / len(rows)


def _is_text(cell: object) -> bool:
    return isinstance(cell, str)


def _text_columns(table: Table) -> list[int]:
    sample = table.rows[:SAMPLED_ROWS]
    return [i for i in range(len(table.fields)) if any(_is_text(row[i]) for row in sample)]


def _period_merges(apart: Table, joined: Table) -> Iterator[_Merge]:
    def periods(table: Table) -> list[dict[str, Periods]]:
        return [read_periods(Column(table.column(i)), each) for i, each in enumerate(table.fields)]

    ours = periods(apart) if len(apart.fields) > 1 else []
    if (years := next((i for i, units in enumerate(ours) if "year" in units), None)) is None:
        return
    theirs = periods(joined)
    for unit, mark in (("month", "-"), ("quarter", "-Q"), ("week", "-W")):
        within = next((i for i, u in enumerate(ours) if _has_years(u.get(unit)) is False), None)
        target = next((j for j, u in enumerate(theirs) if _has_years(u.get(unit))), None)
        if within is None or target is None or joined.fields[target].form:
            continue
        cell = _period_joiner(apart, years, within, unit, mark)
        label, origin = joined.fields[target].label, apart.fields[within].origin
        yield _Merge(
            (years, within),
            cell,
            Field(label=f"{label} period", origin=origin, form=Form.PERIOD_LABEL),
        )


def _has_years(periods: dict[Any, tuple[int | None, int]] | None) -> bool | None:
    return None if periods is None else all(year for year, _ in periods.values())


def _period_joiner(
    table: Table, years: int, within: int, unit: str, mark: str
) -> Callable[[Row], Any]:
    def part(row: Row, position: int, unit: str) -> Any:
        periods = read_periods(Column([row[position]]), table.fields[position])
        return periods.get(unit, {}).get(row[position])

    def cell(row: Row) -> str | None:
        year, place = part(row, years, "year"), part(row, within, unit)
        digits = 1 if unit == "quarter" else 2
        return f"{year[0]}{mark}{place[1]:0{digits}}" if year and place else None

    return cell


def lengthened(shape: Shape) -> Iterator[Shape]:
    """With the wide side's columns turned into rows, under the long side's own categories."""
    forms = (*shape.forms, Form.WIDE_LONG)
    for long, wide in _unpivoted(shape.ours, shape.theirs, is_reference=False):
        yield Shape(long, wide, forms, None)
    for long, wide in _unpivoted(shape.theirs, shape.ours, is_reference=True):
        yield Shape(wide, long, forms, None)


def _unpivoted(long: Table, wide: Table, *, is_reference: bool) -> Iterator[tuple[Table, Table]]:
    numeric = [j for j in _number_columns(wide) if not wide.fields[j].is_id]
    if len(numeric) < 2:
        return
    # An answer's column is what its label says. A reference's may have no label but its condition.
    labels = {
        j: " ".join(field.tested_values or sorted(field.terms))
        if is_reference and not field.words
        else field.label
        for j in numeric
        for field in [wide.fields[j]]
    }
    for i, category in enumerate(long.fields):
        if category.is_measure or not (groups := _groups(Column(long.column(i)), category, labels)):
            continue
        spread = [j for group in groups.values() for j in group]
        others = [j for j in numeric if j not in spread]
        sums = [j for j in others if len(spread) == len(groups) and words.is_total(labels[j])]
        if not all(_sums_rows(wide, j, spread) for j in sums):
            continue
        unused = [j for j in others if wide.fields[j].is_aggregate and not any(wide.column(j))]
        rest = wide.without(spread + sums + unused)
        first = next(iter(groups.values()))
        measures = [
            _stacked(wide, [group[n] for group in groups.values()]) for n in range(len(first))
        ]
        fields = [
            *rest.fields,
            Field(label=category.label, origin=wide.fields[first[0]].origin),
            *measures,
        ]
        rows = [
            (*keys, value, *(row[j] for j in group))
            for row, keys in zip(wide.rows, rest.rows, strict=True)
            for value, group in groups.items()
        ]
        yield _without_gaps(long, _measure_columns(long, i), Table(fields, rows), len(measures))


def _stacked(wide: Table, positions: Sequence[int]) -> Field:
    """The field of several columns that become one. Its label keeps the words that they share."""
    fields = [wide.fields[j] for j in positions]
    shared = frozenset.intersection(*(field.words for field in fields))
    return replace(fields[0], label=" ".join(sorted(shared)))


def _groups(column: Column, field: Field, labels: dict[int, str]) -> dict[Any, list[int]] | None:
    """For each category, the columns that are labelled with it: one for each measure."""
    categories = list(dict.fromkeys(column.values))
    if not 0 < len(categories) <= min(len(labels), MOST_LABELS) or None in categories:
        return None
    names = {str(category): category for category in categories}
    by_label = {label: j for j, label in labels.items()}
    found = words.correspond(names, by_label)
    if len(found) == len(names):
        return {names[name]: [by_label[label]] for name, label in found.items()}
    answers = {words.truth(label, field.terms): j for j, label in labels.items()}
    truths = {category: words.truth(category, frozenset()) for category in categories}
    if None not in truths.values() and {True, False} <= answers.keys():
        return {category: [answers[said]] for category, said in truths.items()}
    periods = read_periods(column, field)
    common = frozenset.intersection(*map(words.meaning, labels.values()))
    groups = {}
    for name, category in names.items():
        named = words.meaning(name)
        units = [(unit, each[category]) for unit, each in periods.items() if category in each]
        group = [
            j
            for j, label in labels.items()
            if named <= words.meaning(label) or any(_names_period(label, *unit) for unit in units)
            if words.QUALIFIERS.isdisjoint(words.meaning(label) - named - common)
        ]
        groups[category] = sorted(group, key=lambda j: sorted(words.meaning(labels[j]) - named))
    spread = [j for group in groups.values() for j in group]
    is_even = len({len(group) for group in groups.values()}) == 1
    return groups if spread and is_even and len(set(spread)) == len(spread) else None


def _names_period(label: str, unit: str, period: tuple[int | None, int]) -> bool:
    """Whether the label, or a word or two of it, is that period: `jan_revenue`, `q1_2024`."""
    parts = label.replace("_", " ").split()
    for size in (2, 1):
        texts = [" ".join(parts[n : n + size]) for n in range(len(parts) - size + 1)]
        read = (read_periods(Column([text]), Field(label="", origin=0)).get(unit) for text in texts)
        for year, place in (each for periods in read if periods for each in periods.values()):
            return place == period[1] and (year is None or period[0] in (None, year))
    return False


def _sums_rows(table: Table, total: int, parts: Sequence[int]) -> bool:
    read = [read_numbers(Column(table.column(j)), table.fields[j]) for j in (total, *parts)]
    columns = [numbers.column.values for numbers in read if numbers]
    is_rounded = any(table.fields[j].is_rounded for j in (total, *parts))
    return all(
        adds_up(whole, cells, is_rounded=is_rounded) for whole, *cells in zip(*columns, strict=True)
    )


def _number_columns(table: Table) -> list[int]:
    columns = [Column(table.column(j)) for j in range(len(table.fields))]
    return [j for j, c in enumerate(columns) if not c.types or read_numbers(c, table.fields[j])]


def _measure_columns(long: Table, category: int) -> list[int]:
    numeric = [i for i in _number_columns(long) if i != category]
    return [i for i in numeric if long.fields[i].is_measure] or numeric[-1:]


def _without_gaps(
    long: Table, measures: Sequence[int], wide: Table, count: int
) -> tuple[Table, Table]:
    """A wide table has to write a 0 or a NULL where a long one has no row."""
    stacked = range(len(wide.fields) - count, len(wide.fields))
    return without_zero_rows(long, measures), without_zero_rows(wide, stacked)


def without_zero_rows(table: Table, measures: Sequence[int]) -> Table:
    read = (read_numbers(Column(table.column(i)), table.fields[i]) for i in measures)
    columns = [
        numbers.column.values if numbers else table.column(i)
        for i, numbers in zip(measures, read, strict=True)
    ]
    is_kept = [any(cell not in (None, 0) for cell in cells) for cells in zip(*columns, strict=True)]
    rows = (
        [row for row, kept in zip(table.rows, is_kept, strict=True) if kept]
        if columns
        else table.rows
    )
    return table.with_rows(rows)


def with_names_looked_up(shape: Shape, run: RunQuery, question: Question) -> Iterator[Shape]:
    """With the answer's ids turned into the reference's names, or its names into the ids."""
    ours, theirs = shape.ours, shape.theirs
    for names, ids in ((ours, theirs), (theirs, ours)):
        # An id that both results show stands for no other column.
        shown = {
            field.columns[0].name.casefold()
            for field in names.fields
            if field.is_stored and field.columns
        }
        id_fields = [
            field
            for field in ids.fields
            if field.is_id and field.columns and field.columns[0].name.casefold() not in shown
        ]
        name_fields = [names.fields[i] for i in _text_columns(names) if not names.fields[i].is_id]
        wanted = name_fields if names is ours else id_fields
        named = [column for field in name_fields for column in field.columns]
        asked = {field.head for field in wanted} & {"name", "title", "id", "code", "key"}
        if not id_fields or not named or question.asks_for(asked):
            continue
        tables = {
            source.name.casefold(): source
            for column in named
            for source in sources_of(column)
            if isinstance(source, exp.Table)
        }
        for field in id_fields[:2]:
            for table in list(tables.values())[:4]:
                with suppress(QueryError):
                    if found := _looked_up(run, table, field, name_fields, theirs, ids is theirs):
                        yield merged(
                            replace(shape, theirs=found, forms=(*shape.forms, Form.ID_FOR_NAME))
                        )


def _looked_up(
    run: RunQuery, table: exp.Table, key: Field, names: list[Field], answer: Table, has_ids: bool
) -> Table | None:
    bare = table.copy()
    bare.set("alias", None)
    bare.set("joins", None)
    everything = exp.select("*").from_(bare)
    columns = run(everything.limit(0).sql(key.dialect)).columns
    by_name = {name.casefold(): name for name in columns}
    own = [n for n in (key.columns[0].name.casefold(), "id", columns[0].casefold()) if n in by_name]
    fields = [
        f for f in names if f.columns and all(c.name.casefold() in by_name for c in f.columns)
    ]
    if not has_ids:
        fields = [field for field in fields if field.is_stored]
    parts = list(dict.fromkeys(by_name[c.name.casefold()] for f in fields for c in f.columns))
    if not parts:
        return None
    given, sought = ([by_name[own[0]]], parts) if has_ids else (parts, [by_name[own[0]]])
    positions = [answer.fields.index(field) for field in ([key] if has_ids else fields)]
    values = {row[positions[0]] for row in answer.rows if type(row[positions[0]]) in (int, str)}
    if not 0 < len(values) <= MOST_LOOKED_UP or len(positions) != len(given):
        return None
    selected = [exp.column(name, quoted=True) for name in (*given, *sought)]
    query = exp.select(*selected).from_(bare).where(selected[0].isin(*values))
    known: dict[Row, Row] = {}
    for row in run(query.sql(key.dialect)).rows:
        cells = row[: len(given)]
        known[cells] = (math.nan,) * len(sought) if cells in known else row[len(given) :]
    found = [known.get(tuple(row[j] for j in positions)) for row in answer.rows]
    for n, name in enumerate(sought):
        field = Field(label=f"looked up {name}", origin=answer.fields[positions[0]].origin)
        answer = answer.extended(field, [row and row[n] for row in found])
    return answer
