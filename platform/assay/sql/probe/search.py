"""One search: first among databases that look like the real one, then among all that may be."""

from random import Random

from assay.sql.probe.budget import Budget, CannotProbe, OutOfTime
from assay.sql.probe.constraints import text_of
from assay.sql.probe.generating import Generator
from assay.sql.probe.judging import Find, Judge
from assay.sql.probe.outcome import Probe, ProbeOutcome, summary_of_find
from assay.sql.probe.planning import Plan
from assay.sql.probe.shrinking import Shrinker
from assay.sql.probe.world import World
from assay.sql.rows import json_cell
from assay.verdicts import Reason

# Effort is counted in small databases, not in seconds, so that a seed decides the outcome.
EFFORT_WITH_HABITS = 70
EFFORT_WITHOUT = 330
_ROWS_PER_EFFORT = 25
_MOST_EFFORT_FOR_ONE = 30
_FAILURES_BEFORE_GIVING_UP = 40


class Search:
    def __init__(self, plan: Plan, judge: Judge, budget: Budget, seed: int) -> None:
        self._plan, self._judge, self._budget = plan, judge, budget
        self._random = Random(seed)

    def run(self) -> Probe:
        try:
            find = self._search(self._plan.world(with_habits=True), EFFORT_WITH_HABITS)
            find = find or self._search(self._plan.world(with_habits=False), EFFORT_WITHOUT)
        except OutOfTime:
            if not self._judge.ran:
                raise
            return self._none_found(timed_out=True)
        if not self._judge.ran:
            raise CannotProbe(
                f"the queries fail on made-up rows ({self._judge.failure.rstrip('.')})"
            )
        return self._found(find) if find else self._none_found(timed_out=False)

    def _search(self, world: World, effort: float) -> Find | None:
        if not world.read:
            return self._judge.find({}, world)
        plan, judge = self._plan, self._judge
        generator = Generator(world, plan.boundaries, plan.aims, self._random)
        tried = 0
        while effort > 0 and (judge.ran or tried < _FAILURES_BEFORE_GIVING_UP):
            self._budget.check()
            database = generator.next()
            if find := judge.find(database, world):
                return Shrinker(find, judge, world, self._budget).shrink(plan.habits)
            if judge.gave_rows:
                generator.keep(database)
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
            timed_out=timed_out,
        )

    def _found(self, find: Find) -> Probe:
        plan = self._plan
        broken = [habit for habit in plan.habits if habit.is_broken_by(find.database)]
        cells = (cell for rows in find.database.values() for row in rows for cell in row.values())
        only_order = find.reason is Reason.WRONG_ORDER
        return Probe(
            outcome=ProbeOutcome.FOUND,
            summary=summary_of_find(find.size, find.expected, find.actual, only_order=only_order),
            tables={label: json_cell(rows) for label, rows in find.database.items() if rows},
            reference_result=find.expected.sample(),
            answer_result=find.actual.sample(),
            assumed=tuple(map(str, plan.assumed)),
            suggestions=tuple(map(str, broken)),
            holds_real_values=plan.lists_real_values(plan.assumed + broken)
            or not plan.real_texts().isdisjoint(map(text_of, cells)),
            databases_tried=self._judge.ran,
        )
