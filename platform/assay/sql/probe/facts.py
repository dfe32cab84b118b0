"""Samples of the real data, and whether it obeys a constraint, as one reader sees it."""

from contextlib import suppress
from dataclasses import replace
from threading import Lock
from typing import Any

from assay.sql.catalog import Column, Table
from assay.sql.engines import rules_of
from assay.sql.errors import QueryError, QueryTimeout
from assay.sql.probe.budget import Budget
from assay.sql.probe.constraints import Constraint, Record, Spot
from assay.sql.probe.shapes import Kind, Shape, shape_of
from assay.sql.warehouse import Reader

PLAIN_ROWS = 1_000  # What holds of this many rows is taken for a rule, and of fewer, for a habit.
_SAMPLE_SECONDS = 2.0
_CHECK_SECONDS = 0.5
_LONG_CHECK_SECONDS = 15.0
_SHAPE_VALUES = 100


class Facts:
    """Safe to share between threads. Each thing is read once, and kept."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._samples: dict[str, list[Record]] = {}
        self._values: dict[Spot, list[Any]] = {}
        self._holds: dict[Constraint, bool | None] = {}
        self._checked_at_length: set[Constraint] = set()
        self._lock = Lock()

    def sample(self, table: Table) -> list[Record]:
        with self._lock:
            if table.label not in self._samples:
                self._samples[table.label] = self._read_sample(table)
            return self._samples[table.label]

    def values(self, table: Table, name: str) -> list[Any]:
        """The sample's distinct values, without NULL."""
        if (table.label, name) not in self._values:
            cells = (row.get(name) for row in self.sample(table))
            found = {cell: None for cell in cells if not isinstance(cell, list | dict | None)}
            self._values[table.label, name] = list(found)
        return self._values[table.label, name]

    def shape(self, table: Table, column: Column) -> Shape:
        values = self.values(table, column.name)[:_SHAPE_VALUES]
        rules = rules_of(self.reader.dialect)
        shape = shape_of(column, values, rules)
        if rules.enum_labels and shape == Shape(Kind.OTHER):
            labels = rules.enum_labels.format(column.type)
            with suppress(QueryError):
                rows = self.reader.query(labels, seconds=_CHECK_SECONDS).rows
                return replace(shape, choices=tuple(label for (label,) in rows))
        return shape

    def holds(self, constraint: Constraint, budget: Budget) -> bool | None:
        """None where the sample obeys it, and a short check of the rest ran out of time."""
        if constraint not in self._holds:
            budget.check()
            self._holds[constraint] = self._check(constraint, _CHECK_SECONDS)
        return self._holds[constraint]

    def verify(self, constraint: Constraint, budget: Budget) -> bool:
        """Whether it holds, by a longer check. That is worth its time only for a counterexample."""
        seconds = min(_LONG_CHECK_SECONDS, budget.seconds_left / 3)
        if constraint not in self._checked_at_length and seconds > _CHECK_SECONDS:
            self._holds[constraint] = self._check(constraint, seconds)
            self._checked_at_length.add(constraint)
        return bool(self._holds[constraint])

    def _check(self, constraint: Constraint, seconds: float) -> bool | None:
        tables = filter(None, map(self.reader.catalog.table, (constraint.table, constraint.parent)))
        samples = {table.label: self.sample(table) for table in tables}
        if not samples[constraint.table]:
            return False
        is_partial = {label: len(rows) >= PLAIN_ROWS for label, rows in samples.items()}
        if not is_partial.get(constraint.parent) and constraint.is_broken_by(samples):
            return False
        if not (any(is_partial.values()) or constraint.needs_engine):
            return True
        try:
            sql = f"{constraint.violations(self.reader)} LIMIT 1"
            return not self.reader.query(sql, seconds=seconds).rows
        except QueryError as error:
            return None if isinstance(error, QueryTimeout) else False

    def _read_sample(self, table: Table) -> list[Record]:
        sql = f"SELECT * FROM {self.reader.lineage.names.qualified(table)} LIMIT {PLAIN_ROWS}"
        try:
            result = self.reader.query(sql, seconds=_SAMPLE_SECONDS)
        except QueryError:
            return []
        return [dict(zip(result.columns, row, strict=True)) for row in result.rows]
