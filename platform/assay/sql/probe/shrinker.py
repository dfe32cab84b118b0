"""Makes a counterexample as small, and as like the real data, as it can be."""

from collections.abc import Sequence
from contextlib import suppress

from assay.sql.probe.budget import Budget, OutOfTime
from assay.sql.probe.constraints import Constraint, Database, Record
from assay.sql.probe.judge import Counterexample, Judge
from assay.sql.probe.schema_model import SchemaModel

_MOST_ROWS_LOADED = 4_000


class Shrinker:
    def __init__(
        self, found: Counterexample, judge: Judge, schema: SchemaModel, budget: Budget
    ) -> None:
        self._best, self._judge, self._schema, self._budget = found, judge, schema, budget
        self._rows_loaded = 0

    def shrink(self, habits: Sequence[Constraint]) -> Counterexample:
        with suppress(OutOfTime):
            self._drop_rows()
            size = self._best.size
            if self._share_parents():
                self._drop_rows()
            while self._best.size < size:
                size = self._best.size
                self._drop_rows()
            for habit in habits:
                self._restore(habit, habits)
        return self._best

    def _accepts(self, database: Database) -> bool:
        self._budget.check()
        self._rows_loaded += sum(map(len, database.values()))
        if self._rows_loaded > _MOST_ROWS_LOADED:
            raise OutOfTime
        # Empty tables show less than one row does.
        found = self._judge.find(database, self._schema) if any(database.values()) else None
        if found is None or (found.weakness and not self._best.weakness):
            return False
        self._best = found
        return True

    def _drop_rows(self) -> None:
        for label in reversed(self._schema.layouts):
            chunk = len(self._best.database[label])
            while chunk:
                start = misses = 0
                # Where many rows are needed, it is their number that counts, and any will do.
                while misses < 6 and (rows := self._best.database[label][start : start + chunk]):
                    if not self._accepts(self._schema.without(self._best.database, rows)):
                        start, misses = start + chunk, misses + (1 if self._best.size < 30 else 3)
                chunk = chunk // 2

    def _share_parents(self) -> bool:
        """Points rows at one parent, so that the others can go."""
        changed = False
        for layout in reversed(self._schema.layouts.values()):
            for link in layout.links:
                database = self._best.database
                if len(database[link.parent]) > 1 and link.parent != link.table:
                    rows = [dict(row) for row in database[link.table]]
                    for row in rows:
                        self._schema.point(row, link, database[link.parent][0])
                    changed |= self._accepts(database | {link.table: rows})
        return changed

    def _restore(self, habit: Constraint, habits: Sequence[Constraint]) -> None:
        """Changes cells so that the counterexample keeps a habit that it has no need to break."""
        if not habit.is_broken_by(database := self._best.database):
            return
        name, rows = habit.columns[0], database[habit.table]
        pool = self._schema.layouts[habit.table].pools[name].under(habit)
        broken = sum(each.is_broken_by(database) for each in habits)
        for values in (pool.aimed, [pool.nth(n + 1) for n in range(len(rows) + 1)]):
            mended: list[Record] = []
            for row in rows:
                options = [row, *(row | {name: value} for value in values)]
                fits = (o for o in options if not habit.is_broken_by({habit.table: [*mended, o]}))
                mended.append(next(fits, row))
            other = database | {habit.table: mended}
            if sum(each.is_broken_by(other) for each in habits) < broken and self._accepts(other):
                return
