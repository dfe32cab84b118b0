"""Looks into one case: whether it regressed, and why."""

from collections.abc import Sequence
from typing import Any

from assay.agents.base import Answer
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.core.verdicts import Reason
from evals.blame.candidates import REPEATS, Candidate
from evals.blame.edits import MODEL, harmful_groups
from evals.blame.external_causes import (
    EarlierPass,
    why_the_agent_answers_otherwise,
    why_the_same_answer_fails,
)
from evals.blame.schemas import BlameFinding, Culprit
from evals.blame.trials import TrialRunner, Trials, Unstable

CALLS_FOR_ONE_CAUSE = 12
_DEFAULT_MODEL = "model changed since {}, through the workspace's default, and that breaks it."


class CaseBisection:
    """Runs on a thread, so it is handed the stored answers that it needs."""

    def __init__(
        self,
        laboratory: TrialRunner,
        lead: Candidate,
        latest: Sequence[Answer],
        then: EarlierPass | None,
    ) -> None:
        self._laboratory, self._lead, self._latest, self._then = laboratory, lead, latest, then
        self._trials = Trials(laboratory, lead)
        self.is_regression = lead.is_known_regression
        self.finding: BlameFinding | None = None

    def check(self) -> None:
        """Decides whether the case regressed."""
        trials, lead = self._trials, self._lead
        try:
            stored = trials.adopt(lead.edits, self._latest)
            fails_now = trials.fails(lead.edits)
            self.is_regression = fails_now and (lead.passed is not None or not trials.fails([]))
        except AssayError as error:
            self.finding = self._found(Culprit.NO_VERDICT, error.message)
            return
        disagree = len({each.passed for each in stored}) > 1
        if self.is_regression and disagree and self._laboratory.attempts == 1:
            self.finding = self._unstable()

    def explain(self) -> None:
        try:
            if self._then and self._trials.fails([]):
                self.finding = self._outside_the_context(self._then)
            else:
                self.finding = self._among_the_edits()
        except Unstable:
            self.finding = self._unstable()
        except AssayError as error:
            self.finding = self._found(Culprit.NO_VERDICT, error.message)

    def _among_the_edits(self) -> BlameFinding:
        trials, edits, laboratory = self._trials, self._lead.edits, self._laboratory
        if trials.fails([]):
            words = f"{laboratory.version} now fails it too, and its earlier answer is not stored."
            return self._found(Culprit.NO_VERDICT, words)
        groups = harmful_groups(edits, trials.fails, laboratory.suspects)
        causes = [edit for edit in edits if any(edit in group for group in groups)]
        harmless = [edit for edit in edits if edit not in causes]
        # A bisection ends on some edit even for answers that are pure chance, so ask again.
        sides = [*groups, harmless]
        for turn in range(self._repeats(len(causes), len(sides))):
            trials.repeat(sides[turn % len(sides)])
        laboratory.suspect(causes)
        kind, summary = Culprit.EDIT, _in_words(groups)
        if len(causes) == 1 and not laboratory.edits.changes[causes[0]]:
            kind, whose = (Culprit.MODEL, "agent") if MODEL in causes else (Culprit.EVALUATOR, "")
            summary = f"The {whose or kind}'s {_DEFAULT_MODEL.format(laboratory.version)}"
        return self._found(
            kind,
            summary,
            causes=causes,
            groups=groups,
            passing_answer=_said(trials.deciding(harmless).answer),
            failing_answer=_said(trials.deciding(edits).answer),
        )

    def _repeats(self, causes: int, sides: int) -> int:
        if causes > 1:
            return REPEATS * sides  # Chance mostly shows itself as a tangle of several edits.
        # A trial of another case's cause takes the place of the last repeat.
        return REPEATS - (self._trials.agent_calls + REPEATS > CALLS_FOR_ONE_CAUSE)

    def _outside_the_context(self, then: EarlierPass) -> BlameFinding:
        trials = self._trials
        regraded, today = trials.grade([], then.answer, stored=True), trials.deciding([])
        if regraded.passed:
            for _ in range(REPEATS):
                trials.repeat([])
            kind, words = why_the_agent_answers_otherwise(then, today)
        else:
            kind, words = why_the_same_answer_fails(then, regraded)
        for _ in range(REPEATS if kind is Culprit.EVALUATOR else 0):
            if trials.grade([], then.answer, stored=True).passed:
                raise Unstable
        return self._found(
            kind,
            f"No edit is to blame: {self._laboratory.version} now fails it too. {words}",
            passing_answer=_said(then.answer),
            failing_answer=_said(today.answer),
        )

    def _unstable(self) -> BlameFinding:
        log = self._trials.log
        words = (
            "It both passed and failed in the same context, so no edit can be named "
            f"({sum(each.passed for each in log)} of {counted(len(log), 'answer')} passed). "
            "More attempts can find an edit that breaks it only some of the time."
        )
        if any(each.reason == Reason.TENANT_LEAK for each in log):
            words += " It read other users' rows at least once, which chance does not excuse."
        return self._found(Culprit.UNSTABLE, words)

    def _found(self, kind: Culprit, summary: str, **more: Any) -> BlameFinding:
        lead = self._lead
        return BlameFinding(
            key=lead.key,
            user=lead.user.name if lead.user else None,
            question=self._laboratory.edits.after.cases[lead.key].question,
            kind=kind,
            summary=summary,
            trials=self._trials.log,
            **more,
        )


def _in_words(groups: Sequence[Sequence[str]]) -> str:
    sentences = [
        f"The edit to {group[0]} breaks it."
        if len(group) == 1
        else f"The edits to {', '.join(group[:-1])} and {group[-1]} break it only together."
        for group in groups
    ]
    them = "that edit" if sum(map(len, groups)) == 1 else "those edits"
    return " ".join([*sentences, f"The draft passes without {them}."])


def _said(answer: Answer) -> str:
    return answer.sql or answer.text
