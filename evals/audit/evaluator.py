"""Tries the draft's evaluator on answers that are known to be wrong or right."""

from collections.abc import Sequence
from threading import Event, Lock

from assay.agents.base import Answer
from assay.errors import Cancelled
from assay.llm.usage import Usage
from assay.verdicts import Outcome, Reason
from evals.audit.known_answers import KnownAnswer
from evals.audit.values import EvaluatorAudit, Misgrade, Tally, Truth
from evals.evaluator.evaluator import Evaluator
from evals.evaluator.verdict import EXECUTION, Verdict
from workspaces.rig import Rig
from workspaces.settings.end_users import Profile
from workspaces.traces import dollars

_GROUPS = {
    Truth.WRONG: "wrong answers",
    Truth.LUCKY: "wrong answers that match today by luck",
    Truth.RIGHT: "right answers",
}


def grader_name(rig: Rig) -> str:
    return rig.evaluator_model().name if rig.context.evaluator.kind == "model" else EXECUTION


class Examiner:
    """Grades as a run does, so the same rule decides what its model is sent."""

    def __init__(
        self, rig: Rig, user: Profile | None, cap_usd: float | None, cancel: Event
    ) -> None:
        self._user = user
        self._evaluator = Evaluator(rig, rig.context.evaluator, rig.is_confidential)
        self._name, self._cap, self._cancel = grader_name(rig), cap_usd, cancel
        self._usage, self._lock = Usage(), Lock()

    def grade(self, known: KnownAnswer) -> Verdict:
        if self._cancel.is_set():
            raise Cancelled
        if problem := self._why_not_spend():
            return Verdict(reason=Reason.EVALUATOR_COULD_NOT_RUN, detail=problem)
        verdict = self._evaluator.grade(known.case, Answer(sql=known.sql), self._user, self._cancel)
        with self._lock:
            self._usage += verdict.usage
        return verdict

    def report(self, answers: Sequence[KnownAnswer], verdicts: Sequence[Verdict]) -> EvaluatorAudit:
        graded = list(zip(answers, verdicts, strict=True))
        tallies = {
            truth: _tally([verdict.outcome for known, verdict in graded if known.truth is truth])
            for truth in Truth
        }
        problems = (each.detail for each in verdicts if each.outcome is Outcome.ERROR)
        return EvaluatorAudit(
            graded_by=self._name,
            summary=self._in_words(tallies),
            wrong=tallies[Truth.WRONG],
            lucky=tallies[Truth.LUCKY],
            right=tallies[Truth.RIGHT],
            misgraded=[
                Misgrade(
                    key=known.case.key,
                    truth=known.truth,
                    description=known.description,
                    sql=known.sql,
                    detail=verdict.detail,
                )
                for known, verdict in graded
                if verdict.outcome
                is (Outcome.FAILED if known.truth is Truth.RIGHT else Outcome.PASSED)
            ],
            problem=next(problems, None if answers else "No case has a sound reference to vary."),
            cost_usd=dollars(self._usage),
        )

    def _why_not_spend(self) -> str:
        spent = dollars(self._usage)
        if self._cap is None or (spent is not None and spent < self._cap):
            return ""
        if spent is None:
            return "The cost of a reply is unknown, so the cost cap cannot be kept."
        return f"It reached its cost cap of ${self._cap:g}."

    def _in_words(self, tallies: dict[Truth, Tally]) -> str:
        counts = [
            f"{tally.passed} of {tally.graded} {_GROUPS[truth]}"
            for truth, tally in tallies.items()
            if tally.graded
        ]
        if not counts:
            return f"The evaluator ({self._name}) gave no verdict."
        words = f"The evaluator ({self._name}) passed {'; '.join(counts)}."
        if tallies[Truth.WRONG].passed:
            words += " A gate on it can let through results that differ from the reference's."
        return words


def _tally(outcomes: Sequence[Outcome]) -> Tally:
    return Tally(
        passed=outcomes.count(Outcome.PASSED),
        failed=outcomes.count(Outcome.FAILED),
        no_verdict=outcomes.count(Outcome.ERROR),
    )
