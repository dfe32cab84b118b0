"""Asks the engine which rows of a sorted query tie.

The query runs twice, with its ties broken by its own columns: once upwards, once downwards. A
stretch of rows that comes back reversed is a tie. The engine does all the sorting, so collations,
aliases, hidden keys and set operations mean exactly what they mean in the reference.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import sub
from typing import Any

from sqlglot import exp

from assay.core import limits
from assay.sql.compare import sorting
from assay.sql.compare.columns import columns_of
from assay.sql.compare.sorting import Edit, SortClause
from assay.sql.compare.tolerance import TIGHT_NOISE, Tolerance
from assay.sql.engines import rules_of
from assay.sql.errors import QueryError
from assay.sql.rows import Row, Rows, RunQuery

LOOK_AHEAD_ROWS = 200
KEY_NOISE = Tolerance(TIGHT_NOISE)


@dataclass(frozen=True, slots=True)
class Ranking:
    """The rows that a query could return, in order. Tied rows share a rank."""

    rows: Sequence[Row]
    ranks: Sequence[int]
    kept: Sequence[int]  # The rank of each row that the query does return.


@dataclass(frozen=True, slots=True)
class Sort:
    """A query's ORDER BY, in the text of the statement that holds it."""

    sql: str
    dialect: str
    query: exp.Expr
    clause: SortClause
    columns: Sequence[str]  # Ordinals or names, to break ties with.
    edits: Sequence[Edit] = ()

    def tie_break(self, *, descending: bool) -> Edit:
        upwards, downwards = rules_of(self.dialect).tie_breaks
        direction = downwards if descending else upwards
        keys = "".join(f", {column} {direction}" for column in self.columns)
        return self.clause.keys_end, self.clause.keys_end, keys

    def widened(self, limit: int, *edits: Edit, descending: bool = False) -> str:
        start, _, keys = self.tie_break(descending=descending)
        ending = (start, self.clause.end, f"{keys} LIMIT {limit}")
        return sorting.spliced(self.sql, [ending, *self.edits, *edits])


def rank(run: RunQuery, sort: Sort, height: int) -> Ranking | None:
    offset = sort.query.args.get("offset")
    if offset and not offset.expression.is_int:
        return None
    start = max(offset.expression.to_py(), 0) if offset else 0
    end = start + height
    for limit in (end + LOOK_AHEAD_ROWS, limits.RESULT_ROWS):
        upwards = run(sort.widened(limit))
        rows = upwards.rows
        ranks = _mirrored_stretches(upwards, run(sort.widened(limit, descending=True)))
        ranks = _merge_noise(ranks, _keys(run, sort, upwards, limit))
        is_whole = len(rows) < limit
        if len(ranks) >= end and (is_whole or ranks[-1] > ranks[end - 1]):
            return _window(rows, ranks, start, end)
        if is_whole:
            break
    return None


def _window(rows: Sequence[Row], ranks: list[int], start: int, end: int) -> Ranking:
    first = ranks.index(ranks[start])
    last = end + ranks[end:].count(ranks[end - 1])
    return Ranking(rows[first:last], ranks[first:last], ranks[start:end])


def _mirrored_stretches(upwards: Rows, downwards: Rows) -> list[int]:
    """A rank for each row, as far as the two runs are the same stretches, each one reversed."""
    ups, downs = _fingerprints(upwards), _fingerprints(downwards)
    ranks: list[int] = []
    for end, balance in enumerate(accumulate(map(sub, ups, downs)), start=1):
        if balance == 0:
            start = len(ranks)
            if ups[start:end] != downs[start:end][::-1]:
                break
            ranks += [start] * (end - start)
    return ranks


def _fingerprints(result: Rows) -> list[int]:
    # Text, because the hashes of numbers are alike enough for different sets to share a sum.
    columns = (map(_steady if float in c.types else repr, c.values) for c in columns_of(result))
    return list(map(hash, map("\0".join, zip(*columns, strict=True))))


def _steady(cell: Any) -> str:
    """The cell without the last bits of a float, which a parallel sum changes from run to run."""
    return f"{cell:.12g}" if type(cell) is float and abs(cell) < 1e9 else repr(cell)


def _merge_noise(ranks: list[int], keys: Sequence[Row]) -> list[int]:
    """Sums that are equal on paper can differ in their last bits, and the engine sorts by those."""
    if len(keys) < len(ranks) or not ranks:
        return ranks
    merged = ranks[:1]
    for row in range(1, len(ranks)):
        a, b = keys[row - 1], keys[row]
        is_tie = ranks[row] == ranks[row - 1] or (a != b and all(map(_differ_by_noise, a, b)))
        merged.append(merged[-1] if is_tie else ranks[row])
    return merged


def _differ_by_noise(a: Any, b: Any) -> bool:
    if type(a) is float and type(b) is float:
        return KEY_NOISE.agree(a, b)
    return bool(a == b)


def _keys(run: RunQuery, sort: Sort, upwards: Rows, limit: int) -> Sequence[Row]:
    """The sort keys of each row, or none where they cannot be read."""
    query = sort.query
    if query is not query.root() or not isinstance(query, exp.Select | exp.SetOperation):
        return []
    shown: list[int] = []
    hidden: list[str] = []
    for key, text in _telling_keys(sort):
        if (position := _position(key, query, upwards)) is not None:
            shown.append(position)
        elif not _can_be_selected(key, query):
            return []
        else:
            shown.append(len(upwards.columns) + len(hidden))
            hidden.append(f", {text} ")
    rows = upwards.rows
    if hidden:
        if (end := sort.clause.columns_end) is None:
            return []
        try:
            rows = run(sort.widened(limit, (end, end, "".join(hidden)))).rows
        except QueryError:
            return []
    return [tuple([row[position] for position in shown]) for row in rows]


def _telling_keys(sort: Sort) -> Iterator[tuple[exp.Expr, str]]:
    """The keys, but for those that only say where another key's NULLs go."""
    keys = [ordered.this for ordered in sort.query.args["order"].expressions]
    for key, text in zip(keys, sort.clause.keys, strict=False):
        tests = [test for test in key.find_all(exp.Is) if isinstance(test.expression, exp.Null)]
        only_tests_null = len(tests) == 1 and len(list(key.find_all(exp.Column))) == 1
        if not (only_tests_null and tests[0].this in keys):
            yield key, text


def _position(key: exp.Expr, query: exp.Query, result: Rows) -> int | None:
    if key.is_int:
        return int(key.name) - 1
    names = [name.casefold() for name in result.columns]
    if isinstance(key, exp.Column) and not key.table and names.count(key.name.casefold()) == 1:
        return names.index(key.name.casefold())
    selected = [column.unalias() for column in query.selects]
    return selected.index(key) if key in selected and not query.is_star else None


def _can_be_selected(key: exp.Expr, query: exp.Query) -> bool:
    if not isinstance(query, exp.Select) or query.args.get("distinct"):
        return False
    aliases = {column.alias.casefold() for column in query.selects}
    return key.find(exp.AggFunc) is not None or not any(
        column.name.casefold() in aliases and not column.table
        for column in key.find_all(exp.Column)
    )
