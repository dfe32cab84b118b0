"""Gives the verdict on an answer's result: which forms it is in, and whether those are allowed."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from assay.core.verdicts import Form, FormRules, Reason
from assay.sql.compare import labels
from assay.sql.compare.difference import Difference, matched
from assay.sql.compare.forms.fields import Field, Table, read_fields, tree_of
from assay.sql.compare.forms.measures import makes_a_claim
from assay.sql.compare.forms.question import Question
from assay.sql.compare.forms.reversal import is_reversed
from assay.sql.compare.forms.rounding import MAY_ROUND, Rounding
from assay.sql.compare.forms.search import FormSearch, Found
from assay.sql.compare.forms.words import words_of
from assay.sql.compare.order import may_ask_for_order
from assay.sql.compare.results import compare_rows, plainly_equal
from assay.sql.compare.ties import Ties
from assay.sql.compare.tolerance import Margin, is_number
from assay.sql.errors import QueryError
from assay.sql.rows import Rows, without_noise

# Rounded values that are equal, but hold no more digits than this, may be equal by chance.
FEW_DIGITS = 3
CHANCE_MARGIN = Margin(share=0.005)

PHRASES = {
    Form.PERIOD_LABEL: "periods labelled in another way",
    Form.PERCENT: "a percent against a fraction",
    Form.ROUNDING: "numbers rounded to other places",
    Form.FORMATTED_NUMBER: "numbers formatted as text",
    Form.JOINED_NAME: "a name in one column against its parts",
    Form.TOTAL_ROW: "a row of totals",
    Form.WIDE_LONG: "categories as columns against categories as rows",
    Form.MADE_UP_LABEL: "another spelling of labels that a query makes up",
    Form.ALL_TIES: "all of the rows that tie for first",
    Form.ZERO_ROWS: "rows of zeros that only one result has",
    Form.DUPLICATES: "repeated rows that only one result has",
    Form.FEWER_COLUMNS: "reference columns that the question does not ask for",
    Form.ID_FOR_NAME: "an id against a name",
    Form.FULL_RANKING: "a longer ranking than the reference's",
}


class Grading:
    """One answer against the reference that `ties` holds. `answer_sql` is empty for bare rows."""

    def __init__(
        self, ties: Ties, actual: Rows, answer_sql: str, question: str, rules: FormRules
    ) -> None:
        self._ties, self._actual, self._answer_sql = ties, actual, answer_sql
        self._question, self._rules = Question(question), rules
        self._margin = Margin.of(rules.tolerance)

    def difference(self) -> Difference:
        ties, actual = self._ties, self._actual
        if not (ties.result.rows and actual.rows and ties.result.columns):
            return compare_rows(ties.result, actual)
        in_order = ties.ordered or self._may_be_reversed()
        if (column_map := plainly_equal(ties.result, actual, in_order)) and not (
            self._labels_may_mislead() or self._may_be_equal_by_chance()
        ):
            return matched(column_map)
        ours = self._rounding(ties.sql, ties.result)
        theirs = self._rounding(self._answer_sql, actual)
        answer = Table(theirs.fields, actual.rows)
        found = FormSearch(
            ties, ours.fields, answer, self._answer_sql, self._question, self._margin
        ).find()
        if not found.match:
            return found.difference
        return (
            self._before_rounding(found, ours, theirs)
            or self._reversal(found, Table(ours.fields, ties.result.rows), answer)
            or self._ruled(found)
        )

    def _rounding(self, sql: str, result: Rows) -> Rounding:
        dialect = self._ties.dialect
        return Rounding(sql, dialect, read_fields(sql, dialect, result.columns))

    def _labels_may_mislead(self) -> bool:
        known = set(map(labels.normal, self._ties.result.columns))
        new = [label for label in self._actual.columns if labels.normal(label) not in known]
        has_choice = len(self._actual.columns) > 1
        return any(has_choice or makes_a_claim(words_of(label)) for label in new)

    def _may_be_reversed(self) -> bool:
        """Where the question seems to ask for an order and none is required, a person said so."""
        return (
            "order" in self._ties.sql.lower()
            and ("order" in self._answer_sql.lower() or not self._answer_sql)
            and not self._ties.ordered
            and not may_ask_for_order(self._question.text)
        )

    def _may_be_equal_by_chance(self) -> bool:
        rows, texts = self._ties.result.rows, (self._ties.sql, self._answer_sql)
        if len(rows) > FEW_DIGITS or texts[0] == texts[1] or not texts[1]:
            return False
        is_short = any(_digits(column) <= FEW_DIGITS for column in zip(*rows, strict=True))
        return is_short and any(map(MAY_ROUND.search, texts))

    def _before_rounding(self, found: Found, ours: Rounding, theirs: Rounding) -> Difference | None:
        """Runs the queries again with every digit kept: 0.014 and 0.006 both round to 0.01."""
        ties, margin = self._ties, self._margin
        if not any(field.can_be_unrounded for field in (*ours.fields, *theirs.fields)):
            return None
        if Form.ROUNDING not in found.forms and Form.TOTAL_ROW not in found.forms:
            if not self._may_be_equal_by_chance():
                return None
            margin = margin or CHANCE_MARGIN
        sql, expected = self._unrounded(ours, ties.sql, ties.result)
        answer_sql, actual = self._unrounded(theirs, self._answer_sql, self._actual)
        if margin is CHANCE_MARGIN and not _are_unrounded(*expected.fields, *actual.fields):
            return None
        exact = Ties(ties.run, ties.dialect, sql, expected.result, ordered=False)
        question = self._question.without_places()
        again = FormSearch(exact, expected.fields, actual, answer_sql, question, margin).find()
        if again.match:
            return None
        return Difference(
            reason=Reason.DIFFERENT_VALUES,
            finding="The values agree only once they are rounded.",
            example=again.difference.example and f"before that, {again.difference.example}",
            column_map=found.difference.column_map,
        )

    def _unrounded(self, rounding: Rounding, sql: str, shown: Rows) -> tuple[str, Table]:
        fields = rounding.fields
        if any(field.can_be_unrounded for field in fields):
            with suppress(QueryError):
                rows = self._ties.run(rounding.unrounded_sql).rows
                if len(rows) == len(shown.rows):  # Or the rounding decides which rows there are.
                    exact = [_with_all_digits(field) for field in fields]
                    return rounding.unrounded_sql, Table(exact, rows)
        return sql, Table([replace(field, can_be_unrounded=False) for field in fields], shown.rows)

    def _reversal(self, found: Found, ours: Table, theirs: Table) -> Difference | None:
        tree, column_map = self._ties.tree, found.difference.column_map
        if tree is None or not self._may_be_reversed() or Form.WIDE_LONG in found.forms:
            return None
        answer = tree_of(self._answer_sql, self._ties.dialect)
        if not is_reversed(ours, tree, theirs, answer, column_map):
            return None
        finding = "The answer sorts the rows the opposite way to the reference."
        return Difference(reason=Reason.WRONG_ORDER, finding=finding, column_map=column_map)

    def _ruled(self, found: Found) -> Difference:
        forms, rules = tuple(form for form in Form if form in found.forms), self._rules
        if forbidden := tuple(form for form in forms if form in rules.forbid):
            plain = compare_rows(self._ties.result, self._actual, ordered=self._ties.ordered)
            return replace(
                plain,
                reason=Reason.DIFFERENT_VALUES if plain.match else plain.reason,
                finding=f"The results differ in a way that is forbidden: {_listed(forbidden)}.",
                example="",
                forbidden_forms=forbidden,
            )
        passing = {*rules.allow, *found.settled}
        undecided = tuple(f for f in forms if not f.passes_by_default and f not in passing)
        accepted = tuple(form for form in forms if form not in undecided)
        if undecided:
            # With no other form in the way, the plain comparison marks the rows that differ.
            rows = compare_rows(self._ties.result, self._actual) if len(forms) == 1 else None
            return replace(
                found.difference,
                reason=Reason(undecided[0].value),
                finding=f"The results differ only by {_listed(forms)}.",
                missing=rows.missing if rows else (),
                extra=rows.extra if rows else (),
                forms=accepted,
                open_forms=undecided,
            )
        finding = "The results match"
        if self._margin and not compare_rows(self._ties.result, self._actual).match:
            finding += f" within the tolerance of {rules.tolerance}"
        finding += f", allowing for {_listed(forms)}." if forms else "."
        return replace(found.difference, finding=finding, forms=forms)


def _with_all_digits(field: Field) -> Field:
    return (
        replace(field, is_rounded=False, can_be_unrounded=False)
        if field.can_be_unrounded
        else field
    )


def _are_unrounded(*fields: Field) -> bool:
    return not any(field.is_rounded for field in fields)


def _digits(cells: Iterable[Any]) -> int:
    """How many significant digits the numbers hold in all. Text counts as many."""
    written = (f"{without_noise(float(cell))}" if is_number(cell) else "1" * 9 for cell in cells)
    return sum(len(text.replace(".", "").strip("-0")) for text in written)


def _listed(forms: Iterable[Form]) -> str:
    *others, last = (f"{PHRASES[form]} ({form})" for form in forms)
    return f"{', '.join(others)} and {last}" if others else last
