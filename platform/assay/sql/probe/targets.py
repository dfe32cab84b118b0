"""The search's targets: what the queries compare each column with, join and count."""

import json
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from sqlglot import exp

from assay.sql.engines import rules_of
from assay.sql.errors import QueryError
from assay.sql.probe.constraints import Spot
from assay.sql.probe.query_inputs import QueryInputs
from assay.sql.probe.shapes import as_number
from assay.sql.rows import RunQuery, json_cell

MOST_ROWS_AIMED_AT = 2_000
Relation = Callable[[Any, Any], bool]
_RELATIONS: dict[type[exp.Expr], Relation] = {
    exp.EQ: operator.eq,
    exp.NullSafeEQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.NullSafeNEQ: operator.ne,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}
_MIRRORED: dict[Relation, Relation] = {
    operator.gt: operator.lt,
    operator.ge: operator.le,
    operator.lt: operator.gt,
    operator.le: operator.ge,
}
_PATTERNS = (exp.Like, exp.ILike, exp.Glob, exp.SimilarTo, exp.RegexpLike, exp.RegexpILike)
_TEXT_SEARCHES = (exp.StrPosition, exp.StartsWith, exp.EndsWith, exp.Contains, exp.Replace)


class Test(NamedTuple):
    relation: Relation | None  # None where the value is a pattern.
    value: Any
    is_negated: bool = False


class Predicate(NamedTuple):
    left: exp.Expr
    relation: Relation | None
    right: exp.Expr


class Targets:
    def __init__(self, inputs: QueryInputs, run: RunQuery) -> None:
        """`run` works out constants, such as the date a week ago."""
        self.tests: dict[Spot, list[Test]] = defaultdict(list)
        self.joins: list[tuple[Spot, Spot]] = []  # Columns that are tested for equality.
        self.alike: list[tuple[Spot, Spot]] = []  # Columns that are compared in any way.
        self.computed: list[Predicate] = []
        self.counts: set[int] = set()  # Sizes of a group at which something changes.
        self.limits: set[int] = set()  # And sizes of a result.
        self.shares: list[Fraction] = []  # What a ratio of counts is compared with.
        self.totals: list[tuple[Spot, float]] = []  # What a column's sum is compared with.
        self.grouped: list[Spot] = []
        self.distinct: list[Spot] = []  # Under SELECT DISTINCT.
        self.counted: list[Spot] = []  # Under COUNT(DISTINCT).
        self._inputs, self._run = inputs, run
        self._constants: dict[exp.Expr, Any] = {}
        for node in inputs.nodes:
            for comparison in _comparisons(node):
                self._add(comparison, is_negated=_is_negated(node))
            self._add_structure(node)
            self._add_grouping(node)
        self.counts, self.limits = (
            {size for size in sizes if 0 < size <= MOST_ROWS_AIMED_AT}
            for sizes in (self.counts, self.limits)
        )

    def constant(self, node: exp.Expr) -> Any:
        """The value of an expression that reads no table, else None."""
        node = node.unnest()
        if isinstance(node, exp.Literal):
            return node.name if node.is_string else as_number(node.name)
        if isinstance(node, exp.Boolean):
            return node.this
        if isinstance(node, exp.Column):
            may_be_text = rules_of(self._inputs.dialect).reads_unknown_names_as_text
            is_quoted = may_be_text and node.this.args.get("quoted")
            is_known = self._inputs.spots(node) or self._inputs.definitions(node)
            return node.name if is_quoted and not is_known else None
        if node.find(exp.Column, exp.Table, exp.AggFunc, exp.Window, exp.Null):
            return None
        if node not in self._constants:
            self._constants[node] = None
            with suppress(QueryError):
                rows = self._run(f"SELECT {node.sql(self._inputs.dialect)}").rows
                self._constants[node] = json_cell(rows[0][0]) if rows else None
        return self._constants[node]

    def _add(self, comparison: Predicate, *, is_negated: bool) -> None:
        left, relation, right = comparison
        if self.constant(left) is not None:
            left, right = right, left
            relation = relation and _MIRRORED.get(relation, relation)
        parts = list(self._inputs.parts(left))
        spots, value = self._inputs.spots(left), self.constant(right)
        if any(isinstance(part, exp.Binary | exp.Func) for part in (*parts, *right.walk())):
            self.computed.append(Predicate(left, relation, right))
        if value is None:
            pairs = [(a, b) for a in spots for b in self._inputs.spots(right) if a != b]
            self.alike += pairs
            if relation is operator.eq and len(pairs) == 1:
                self.joins += pairs
            return
        if isinstance(value, int | float) and math.isfinite(value):
            self._add_threshold(parts, spots, value)
        if not any(map(_counts_rows, parts)):
            if isinstance(value, int | float) and left.find(exp.Length):
                value = "x" * int(min(max(value, 0), 500))
            tests = _in_documents(left, value) or [Test(relation, value, is_negated)]
            for spot in spots if not isinstance(value, list | dict) else ():
                self.tests[spot] += [test for test in tests if test not in self.tests[spot]]

    def _add_threshold(self, parts: list[exp.Expr], spots: list[Spot], value: float) -> None:
        counts_rows = any(map(_counts_rows, parts))
        if counts_rows and any(isinstance(part, exp.Div | exp.Avg) for part in parts):
            share = Fraction(value / 100 if value > 1 else value).limit_denominator(100)
            self.shares += [share] if 0 < share < 1 else []
        elif counts_rows:
            self.counts.add(int(value))
        elif len(spots) == 1 and any(isinstance(part, exp.Sum) for part in parts):
            self.totals.append((spots[0], value))

    def _add_grouping(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Count) and isinstance(node.this, exp.Distinct):
            self.counted += self._inputs.spots(node)
        elif isinstance(node, exp.Window):
            keys = node.args.get("partition_by") or []
            self.grouped += [spot for key in keys for spot in self._inputs.spots(key)]
        elif isinstance(node, exp.Select):
            if node.args.get("distinct"):
                self.distinct += self._inputs.spots(node)
            places = {str(n): output for n, output in enumerate(node.expressions, 1)}
            for key in group.expressions if (group := node.args.get("group")) else ():
                self.grouped += self._inputs.spots(places.get(key.name, key))

    def _add_structure(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Join):
            names = [name.name for name in node.args.get("using") or []]
            if node.method == "NATURAL":
                names = [c.name for table in self._inputs.tables.values() for c in table.columns]
            for spots in map(self._inputs.called, names):
                pairs = [(spots[0], other) for other in spots[1:]]
                self.joins += pairs
                self.alike += pairs
        elif isinstance(node, exp.SetOperation):
            for a, b in zip(node.left.selects, node.right.selects, strict=False):
                ours, theirs = self._inputs.spots(a), self._inputs.spots(b)
                self.alike += zip(ours, theirs, strict=False)
        if isinstance(node, exp.Query):
            cuts = filter(None, (node.args.get("limit"), node.args.get("offset")))
            counts = [int(n.name) for cut in cuts for n in cut.find_all(exp.Literal) if n.is_int]
            self.limits.update(counts, [sum(counts)])
        elif isinstance(node, exp.Ntile | exp.WindowSpec | exp.Lag | exp.Lead):
            self.limits.update(int(n.name) + 1 for n in node.find_all(exp.Literal) if n.is_int)


def _comparisons(node: exp.Expr) -> Iterator[Predicate]:
    if relation := _RELATIONS.get(type(node)):
        listed = node.expression.find(exp.Array) if isinstance(node.expression, exp.Any) else None
        for other in listed.expressions if listed else [node.expression]:
            yield Predicate(node.this, relation, other)
    elif isinstance(node, exp.Between):
        yield Predicate(node.this, operator.ge, node.args["low"])
        yield Predicate(node.this, operator.le, node.args["high"])
    elif isinstance(node, exp.In):
        for other in filter(None, [*node.expressions, node.args.get("query")]):
            yield Predicate(node.this, operator.eq, other)
    elif isinstance(node, exp.Case) and node.this:
        yield from (Predicate(node.this, operator.eq, when.this) for when in node.args["ifs"])
    elif isinstance(node, exp.Nullif):
        yield Predicate(node.this, operator.ne, node.expression)
    elif isinstance(node, _PATTERNS + _TEXT_SEARCHES):
        for pattern in filter(None, (node.args.get("substr"), node.expression)):
            yield Predicate(node.this, None, pattern)


def _in_documents(node: exp.Expr, value: Any) -> list[Test]:
    """Where the node picks a field out of JSON: documents with the value there, or one near."""
    documents = [value + change for change in (0, 1, -1)] if type(value) is float else [value]
    documents = [int(d) if type(d) is float and d.is_integer() else d for d in documents]
    keys = [
        key.name
        for path in node.find_all(exp.JSONPath)
        for key in reversed(path.expressions)
        if isinstance(key, exp.JSONPathKey)
    ]
    for key in keys:
        documents = [{key: document} for document in documents]
    return [Test(operator.eq, json.dumps(document)) for document in documents] if keys else []


def _is_negated(node: exp.Expr) -> bool:
    parent = node.parent
    while isinstance(parent, exp.Paren):
        parent = parent.parent
    return isinstance(parent, exp.Not) or bool(node.args.get("negate"))


def _counts_rows(node: exp.Expr) -> bool:
    if isinstance(node, exp.Sum | exp.Avg):
        return node.find(exp.Predicate) is not None or node.this.is_int
    return isinstance(node, exp.Count | exp.CountIf | exp.Window)
