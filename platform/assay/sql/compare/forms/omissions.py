"""Finds the reference's columns that an answer leaves out and the question did not ask for."""

from collections.abc import Iterator
from dataclasses import dataclass

from assay.core.verdicts import Form
from assay.sql.compare.columns import Column
from assay.sql.compare.forms.fields import Field, Table
from assay.sql.compare.forms.question import Question
from assay.sql.compare.forms.values import FormSides
from assay.sql.compare.pairs import Pair

MOST_TRIED_ALONE = 6


@dataclass(frozen=True)
class Omission:
    positions: tuple[int, ...]
    form: Form
    is_asked_for: bool  # As by "names only".

    def applied_to(self, table: Table) -> Table:
        return table.without(self.positions)


def omissions(sides: FormSides, question: Question) -> Iterator[Omission]:
    fields = sides.ours.fields
    if not question.text:
        return
    shown = {
        i: [j for j in columns if _overlap(sides.pair(i, j))]
        for i, columns in enumerate(sides.permitted)
    }
    lacking = tuple(i for i, columns in shown.items() if not columns)
    unasked = tuple(i for i, field in enumerate(fields) if not _is_asked(field, question))
    # Values can overlap by chance, and can fail to where a LIMIT keeps another of tied rows.
    alone = [(*lacking, i) for i in unasked if i not in lacking] + [(i,) for i in lacking]
    for dropped in dict.fromkeys([lacking, *alone[:MOST_TRIED_ALONE]]):
        kept = [i for i in range(len(fields)) if i not in dropped]
        if not dropped or not kept or len(kept) > len(sides.theirs.fields):
            continue
        is_told = all(question.asks_only_for(fields[i].head) for i in kept)
        if not is_told and not set(dropped) <= set(unasked):
            continue
        used = {j for i in kept for j in shown[i][:1]}
        spare = [j for j in range(len(sides.right)) if j not in used]
        if len(sides.right) > len(kept) and any(
            _stands_in(sides, i, j) for i in dropped for j in spare
        ):
            continue
        if _still_answers(sides, kept, question):
            keys = [fields[i] for i in kept if not fields[i].is_measure]
            is_id = (
                keys
                and all(field.is_id for field in keys)
                and any(str in sides.left[i].types for i in dropped)
            )
            yield Omission(dropped, Form.ID_FOR_NAME if is_id else Form.FEWER_COLUMNS, is_told)


def _overlap(pair: Pair) -> bool:
    rows = range(len(pair.right.values))
    return any(pair.agreeing(pair.right, rows, value) for value in pair.left.values[:5])


def _is_asked(field: Field, question: Question) -> bool:
    if field.is_measure:
        if question.asks_for_a_quantity or not question.has_a_criterion:
            return True
        # "Which artist has the most albums?" names albums, but asks for no count of them.
        return not question.asks_which and question.asks_for(field.terms)
    return question.asks_for({field.head} if field.is_id else {field.head, *_specific(field)})


def _specific(field: Field) -> frozenset[str]:
    """The words that tell `email_address` from any address. `customer_city` has none."""
    return (
        field.words if field.head in ("address", "number", "count", "date", "at") else frozenset()
    )


def _stands_in(sides: FormSides, i: int, j: int) -> bool:
    """Whether the answer has a column for this one after all, with other values."""
    ours, theirs = sides.ours.fields[i], sides.theirs.fields[j]
    if theirs.is_id or theirs.form:
        return ours.is_id and not theirs.form
    if ours.head == theirs.head or ours.words & theirs.words:
        return True
    if ours.is_measure and not sides.numbers(i, j):
        return False
    return (sides.numbers(i, j) is not None) == sides.left[i].has_numbers and (
        sides.left[i].has_numbers == sides.right[j].has_numbers or theirs.is_measure
    )


def _still_answers(sides: FormSides, kept: list[int], question: Question) -> bool:
    """Measures need the columns that say whose they are."""
    fields = sides.ours.fields
    numeric = {
        i for i, column in enumerate(sides.left) if column.has_numbers and not fields[i].is_id
    }
    keys = [
        i
        for i, field in enumerate(fields)
        if field.periods or not (field.is_measure or i in numeric)
    ]
    kept_keys = [i for i in keys if i in kept]
    if not keys or len(kept_keys) == len(kept):
        return True
    if not kept_keys:
        return len(sides.ours.rows) == 1 and not question.asks_which
    return _variety([sides.left[i] for i in kept_keys]) == _variety([sides.left[i] for i in keys])


def _variety(columns: list[Column]) -> int:
    return len(set(zip(*(column.values for column in columns), strict=True)))
