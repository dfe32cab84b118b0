"""One search: first among databases that look like the real one, then among all that may be."""

from random import Random

from assay.core.verdicts import Reason
from assay.sql.probe.budget import Budget, OutOfTime
from assay.sql.probe.constraints import text_of
from assay.sql.probe.generator import Generator
from assay.sql.probe.judge import Counterexample, Judge
from assay.sql.probe.outcome import (
    Probe,
    ProbeOutcome,
    Strength,
    could_not_run,
    summary_of_counterexample,
)
from assay.sql.probe.schema_model import SchemaModel
from assay.sql.probe.search_plan import SearchPlan
from assay.sql.probe.shrinker import Shrinker
from assay.sql.rows import json_cell

# Effort is counted in small databases, not in seconds, so that a seed decides the outcome.
EFFORT_WITH_HABITS = 200
EFFORT_WITHOUT = 120
_ROWS_PER_EFFORT = 25
_MOST_EFFORT_FOR_ONE = 30
_FAILURES_BEFORE_GIVING_UP = 40


class Search:
    def __init__(self, plan: SearchPlan, judge: Judge, budget: Budget, seed: int) -> None:
        self._plan, self._judge, self._budget = plan, judge, budget
        self._random = Random(seed)
        self._weak: Counterexample | None = None  # The first that was met.
        self.found: Counterexample | None = None

    def run(self) -> Probe:
        plan, timed_out = self._plan, False
        try:
            found = self._search(plan.schema(with_habits=True), EFFORT_WITH_HABITS)
            if not found and not self._weak:
                found = self._search(plan.schema(with_habits=False), EFFORT_WITHOUT, until_any=True)
        except OutOfTime:
            if not self._judge.ran:
                raise
            found, timed_out = None, True
        if not self._judge.ran:
            # The engine's error can quote a value that the rows borrowed.
            why = f"the queries fail on made-up rows ({self._judge.failure.rstrip('.')})"
            return could_not_run(why).replace(holds_real_values=bool(plan.real_texts()))
        self.found = found or self._weak
        probe = self._found(self.found) if self.found else self._none_found(timed_out=timed_out)
        return probe.replace(timed_out=timed_out)

    def _search(
        self, schema: SchemaModel, effort: float, *, until_any: bool = False
    ) -> Counterexample | None:
        """It goes on past a weak counterexample, for a strong one, unless `until_any`."""
        if not schema.read:
            return self._judge.find({}, schema)
        plan, judge = self._plan, self._judge
        generator = Generator(schema, plan.boundaries, plan.targets, self._random)
        tried = 0
        while effort > 0 and (judge.ran or tried < _FAILURES_BEFORE_GIVING_UP):
            self._budget.check()
            database = generator.next()
            found = judge.find(database, schema)
            if judge.gave_rows:
                generator.keep(database)
            if found and not (found.weakness and self._weak):
                found = Shrinker(found, judge, schema, self._budget).shrink(plan.habits)
                if until_any or not found.weakness:
                    return found
                self._weak = found
            size = sum(map(len, database.values()))
            effort -= min(max(1, size / _ROWS_PER_EFFORT), _MOST_EFFORT_FOR_ONE)
            tried += 1
        return None

    def _none_found(self, *, timed_out: bool) -> Probe:
        tried = self._judge.ran
        ending = " before the time ran out" if timed_out else ""
        return Probe(
            outcome=ProbeOutcome.NONE_FOUND,
            summary=f"No difference was found on the {tried:,} made-up databases tried{ending}.",
            assumed=tuple(map(str, self._plan.assumed)),
            holds_real_values=self._plan.lists_real_values(self._plan.assumed),
            databases_tried=tried,
        )

    def _found(self, found: Counterexample) -> Probe:
        plan = self._plan
        broken = [habit for habit in plan.habits if habit.is_broken_by(found.database)]
        cells = (cell for rows in found.database.values() for row in rows for cell in row.values())
        only_order = found.reason is Reason.WRONG_ORDER
        return Probe(
            outcome=ProbeOutcome.FOUND,
            summary=summary_of_counterexample(
                found.size, found.expected, found.actual, only_order=only_order
            ),
            strength=Strength.WEAK if found.weakness else Strength.STRONG,
            weakness=found.weakness,
            tables={label: json_cell(rows) for label, rows in found.database.items() if rows},
            reference_result=found.expected.sample(),
            answer_result=found.actual.sample(),
            assumed=tuple(map(str, plan.assumed)),
            suggestions=tuple(map(str, broken)),
            holds_real_values=plan.lists_real_values(plan.assumed + broken)
            or plan.borrows_texts(found.database)
            or not plan.real_texts().isdisjoint(map(text_of, cells)),
            databases_tried=self._judge.ran,
        )
