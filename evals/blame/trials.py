"""One case's trials: no set of edits is asked about twice, except to see that it holds."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from assay.agents.base import Answer
from assay.errors import Unavailable
from assay.verdicts import Outcome, Reason
from evals.blame.laboratory import Laboratory
from evals.blame.planning import Lead
from evals.blame.values import Trial
from evals.evaluator.verdict import Verdict

# An edit or the warehouse can break a reference. Other errors say nothing about either.
BROKEN_REFERENCE = (
    Reason.REFERENCE_ERROR,
    Reason.EMPTY_REFERENCE,
    Reason.UNSTABLE_REFERENCE,
    Reason.RESULT_TOO_LARGE,
)


class Unstable(Exception):
    """The same context both passed and failed."""


@dataclass(frozen=True)
class Seen:
    answer: Answer
    verdict: Verdict

    @property
    def passed(self) -> bool:
        return self.verdict.outcome is Outcome.PASSED


class Trials:
    def __init__(self, laboratory: Laboratory, lead: Lead) -> None:
        self._laboratory, self._lead = laboratory, lead
        self.log: list[Trial] = []
        self._deciding: dict[frozenset[str], Seen] = {}
        self._asked: Counter[frozenset[str]] = Counter()

    @property
    def agent_calls(self) -> int:
        return self._asked.total()

    def deciding(self, edits: Collection[str]) -> Seen:
        applied = frozenset(edits)
        if applied not in self._deciding:
            self._deciding[applied] = self._try(applied)
        return self._deciding[applied]

    def fails(self, edits: Collection[str]) -> bool:
        return not self.deciding(edits).passed

    def repeat(self, edits: Collection[str]) -> None:
        if self.deciding(edits).passed != self._try(frozenset(edits)).passed:
            raise Unstable

    def adopt(self, edits: Collection[str], answers: Sequence[Answer]) -> list[Seen]:
        """Lets a run's answers, graded today, stand for a trial of these edits."""
        seen = [self.grade(edits, answer, stored=True) for answer in answers]
        deciding = next((each for each in seen if not each.passed), None)
        if deciding or len(seen) >= self._laboratory.attempts:
            self._deciding[frozenset(edits)] = deciding or seen[0]
        return seen

    def grade(self, edits: Collection[str], answer: Answer, *, stored: bool) -> Seen:
        verdict = self._laboratory.grade(self._lead, frozenset(edits), answer)
        if verdict.outcome is Outcome.ERROR and verdict.reason not in BROKEN_REFERENCE:
            raise Unavailable(verdict.detail)
        seen = Seen(answer, verdict)
        trial = Trial(edits=len(edits), passed=seen.passed, reason=verdict.reason, stored=stored)
        self.log.append(trial)
        return seen

    def _try(self, applied: frozenset[str]) -> Seen:
        """As in a run, every attempt must pass."""
        for _ in range(self._laboratory.attempts):
            self._asked[applied] += 1
            answer = self._laboratory.ask(self._lead, applied, self._asked[applied])
            seen = self.grade(applied, answer, stored=False)
            if not seen.passed:
                break
        return seen
