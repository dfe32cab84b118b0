"""Expected and Actual side by side, with the cells and the words that differ marked."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby
from math import ceil, floor, isclose, log10
from typing import Any, NamedTuple

from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from pygments.lexers.sql import SqlLexer
from pygments.token import STANDARD_TYPES, String

from assay.agents.base import Answer
from assay.core.cases import Case
from assay.core.charts import Chart
from assay.core.verdicts import Reason
from assay.web.tags import LONGEST_COLOURED_SQL, chart_data
from evals.models import Attempt
from workspaces.traces.store import answer_of

Places = set[tuple[int, int]]  # Row and column.
_OPTIONAL = ("", "as", "inner", "outer", "asc")  # A query means the same without them.


def differing_cells(evidence: Mapping[str, Any]) -> tuple[Places, Places]:
    """In the expected sample and in the actual one."""
    if evidence.get("reason") != Reason.DIFFERENT_VALUES:
        return set(), set()
    expected, actual = evidence["expected"], evidence["actual"]
    columns = {int(ours): theirs for ours, theirs in evidence["column_map"].items()}
    unequal = {
        (ours, theirs): _unequal(expected["rows"][ours], actual["rows"][theirs], columns)
        for ours in expected["differing"]
        for theirs in actual["differing"]
    }
    pairs = _counterparts({pair: len(found) for pair, found in unequal.items()}, len(columns))
    return (
        {(ours, column) for ours, theirs in pairs for column in unequal[ours, theirs]},
        {(theirs, columns[column]) for ours, theirs in pairs for column in unequal[ours, theirs]},
    )


def missing_columns(evidence: Mapping[str, Any]) -> set[int]:
    lacks_some = (Reason.MISSING_COLUMNS, Reason.FEWER_COLUMNS, Reason.ID_FOR_NAME)
    if evidence.get("reason") not in lacks_some:
        return set()
    return set(range(len(evidence["expected"]["columns"]))) - set(map(int, evidence["column_map"]))


def _counterparts(distances: Mapping[tuple[int, int], int], width: int) -> list[tuple[int, int]]:
    """The most alike rows first, each used once. Rows that share no value are not a pair."""
    pairs: dict[int, int] = {}
    for ours, theirs in sorted(distances, key=distances.__getitem__):
        is_alike = distances[ours, theirs] < width or len(distances) == 1
        if is_alike and ours not in pairs and theirs not in pairs.values():
            pairs[ours] = theirs
    return list(pairs.items())


def _unequal(ours: Sequence[Any], theirs: Sequence[Any], columns: Mapping[int, int]) -> list[int]:
    return [at for at, their_at in columns.items() if not _same(ours[at], theirs[their_at])]


def _same(one: Any, other: Any) -> bool:
    are_numbers = isinstance(one, int | float) and isinstance(other, int | float)
    if are_numbers and float in (type(one), type(other)):
        return isclose(one, other)
    return bool(one == other)


class _Token(NamedTuple):
    style: str
    text: str
    meaning: str  # Letter case is free, except in quotes. Empty for spacing and semicolons.


def highlight_differences(one: str, other: str) -> tuple[SafeString, SafeString]:
    """Each query as HTML. Where one is absent, nothing in the other is marked."""
    if max(len(one), len(other)) > LONGEST_COLOURED_SQL:
        return escape(one), escape(other)
    ours, theirs = _tokens(one), _tokens(other)
    our_words, their_words = _words(ours), _words(theirs)
    matcher = SequenceMatcher(None, list(our_words.values()), list(their_words.values()))
    our_places, their_places = list(our_words), list(their_words)
    only_ours: set[int] = set()
    only_theirs: set[int] = set()
    for verb, start, end, their_start, their_end in matcher.get_opcodes() if one and other else ():
        if verb != "equal":
            only_ours.update(_spanning(our_places[start:end]))
            only_theirs.update(_spanning(their_places[their_start:their_end]))
    return _html(ours, only_ours), _html(theirs, only_theirs)


def _tokens(sql: str) -> list[_Token]:
    return [
        _Token(
            STANDARD_TYPES.get(kind, ""),
            text,
            text if str(kind).startswith(str(String)) else text.strip().strip(";").casefold(),
        )
        for _, kind, text in SqlLexer().get_tokens_unprocessed(sql.strip())
    ]


def _words(tokens: list[_Token]) -> dict[int, str]:
    return {at: token.meaning for at, token in enumerate(tokens) if token.meaning not in _OPTIONAL}


def _spanning(places: list[int]) -> range:
    return range(places[0], places[-1] + 1) if places else range(0)


def _html(tokens: list[_Token], marked: set[int]) -> SafeString:
    parts = []
    for is_marked, group in groupby(enumerate(tokens), lambda each: each[0] in marked):
        spans = format_html_join("", '<span class="{}">{}</span>', (t[:2] for _, t in group))
        parts.append(format_html("<mark>{}</mark>", spans) if is_marked else spans)
    return mark_safe("".join(parts))


@dataclass(frozen=True, kw_only=True)
class Side:
    query: SafeString
    rows: Mapping[str, Any] | None
    far_rows: Mapping[str, Any] | None  # The differing rows, where some lie beyond the sample.
    chart: Chart | None
    text: str
    marked_cells: Places
    missing_columns: Collection[int] = ()
    alternatives: tuple[str, ...] = ()
    queries: tuple[tuple[str, bool], ...] = ()  # All that the agent ran, and whether it was graded.
    shown: Mapping[str, Any] | None = None  # The table that the agent showed beside its query.

    @cached_property
    def drawing(self) -> dict[str, Any] | None:
        return (
            chart_data(self.chart, self.rows)
            if self.chart and self.rows and "is_withheld" not in self.rows
            else None
        )

    @property
    def marked_rows(self) -> list[tuple[list[tuple[Any, bool]], bool]]:
        """Each row's values, with whether each is marked, and whether the row differs."""
        sample = self.rows or {"rows": []}
        return [
            (
                [(value, (at, column) in self.marked_cells) for column, value in enumerate(row)],
                at in sample["differing"],
            )
            for at, row in enumerate(sample["rows"])
        ]


def sides_of(case: Case, attempt: Attempt | None) -> dict[str, Side]:
    evidence = (attempt.evidence if attempt else None) or {}
    trace = attempt.trace if attempt else None
    answer = answer_of(trace) if trace else Answer()
    table = answer.table
    reference = evidence.get("reference_sql", case.sql)
    expected_query, actual_query = highlight_differences(reference, trace.sql if trace else "")
    expected_cells, actual_cells = differing_cells(evidence)
    sides = {
        "expected": Side(
            query=expected_query,
            rows=evidence.get("expected"),
            far_rows=_far_rows(evidence, "expected", "missing"),
            chart=case.chart,
            text=case.text,
            marked_cells=expected_cells,
            missing_columns=missing_columns(evidence),
            alternatives=tuple(sql for sql in case.references if sql != reference),
        ),
        "actual": Side(
            query=actual_query,
            rows=evidence.get("actual"),
            far_rows=_far_rows(evidence, "actual", "extra"),
            chart=Chart(**trace.chart) if trace and trace.chart else None,
            text=trace.text if trace else "",
            marked_cells=actual_cells,
            queries=tuple((sql, sql == answer.sql) for sql in answer.queries),
            shown=table.sample() if table and (answer.sql or not evidence.get("actual")) else None,
        ),
    }
    _share_a_scale([side.drawing for side in sides.values() if side.drawing])
    return sides


def _share_a_scale(drawings: list[dict[str, Any]]) -> None:
    """Two charts that each fill their own axis would look alike, however far apart they are."""
    series = [each for drawing in drawings for each in drawing.get("series", ())]
    highest = max((point["y"] or 0 for each in series for point in each["points"]), default=0)
    if len(drawings) > 1 and 1e-300 < highest < 1e300:
        step = 10.0 ** floor(log10(highest)) / 2
        for drawing in drawings:
            drawing["highest"] = ceil(highest / step) * step


def _far_rows(evidence: Mapping[str, Any], side: str, differing: str) -> dict[str, Any] | None:
    sample = evidence.get(side)
    if not sample or evidence[f"{differing}_total"] <= len(sample["differing"]):
        return None
    rows, total = evidence[differing], evidence[f"{differing}_total"]
    return {**sample, "rows": rows, "total": total, "differing": range(len(rows))}
