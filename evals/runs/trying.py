"""Tries evaluator settings on one stored answer. Nothing is written."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from assay.agents.base import Answer
from assay.cases import Case
from assay.errors import InvalidInput
from assay.llm.structured import Messages
from evals.evaluator.evaluator import Evaluator
from evals.evaluator.verdict import Verdict
from evals.models import Attempt, Result
from evals.runs.ledger import deciding_attempt
from evals.runs.regrading import asks_the_same, current_cases, grading_subject
from workspaces.context.context import Kind
from workspaces.context.evaluator import EvaluatorSettings
from workspaces.models import Organization, Role
from workspaces.people.access import Actor, require
from workspaces.rig import Rig
from workspaces.traces import answer_of


@dataclass(frozen=True, kw_only=True)
class Trial:
    earlier: Attempt
    model: str
    is_case_edited: bool  # Since the earlier verdict.
    messages: Messages  # Empty where grading this answer needs no model.
    verdict: Verdict | None  # None where the messages were held back.


class _HeldBack(Exception):
    pass


class _WatchedEvaluator(Evaluator):
    """Grades as a run does, so the messages that it keeps are the ones that a run would send."""

    def __init__(
        self, rig: Rig, settings: EvaluatorSettings, is_confidential: Callable[[], bool], send: bool
    ) -> None:
        super().__init__(rig, settings, is_confidential)
        self.outgoing: Messages = []
        self._send = send

    def messages(self, case: Case, answer: Answer, executed: Verdict) -> Messages:
        self.outgoing = super().messages(case, answer, executed)
        if not self._send:
            raise _HeldBack
        return self.outgoing


def try_settings(result: Result, settings: EvaluatorSettings, *, send: bool, by: Actor) -> Trial:
    """Grades the deciding answer by the current case. Without `send`, no model is called."""
    require(by, Role.EDITOR, result.workspace, to="try the evaluator")
    answered = list(
        result.attempts.filter(trace__error="", trace__is_abridged=False).select_related("trace")
    )
    if not answered:
        raise InvalidInput("That result holds no answer to grade. Choose another.")
    attempt = deciding_attempt(answered)
    assert attempt.trace
    then = Case(**result.case.content)
    case = current_cases(result.run, {result.case_key: then}).get(result.case_key, then)
    if not asks_the_same(then, case):
        raise InvalidInput("The question has changed since that answer. Choose another.")
    subject = grading_subject(result.run, settings, leaving_out=[Kind.CASE, Kind.ANSWER])
    user = subject.profiles[result.end_user] if result.end_user else None
    confidential = Organization.objects.filter(workspaces=result.workspace_id, confidential=True)
    with Rig(subject.context, subject.connections) as rig:
        evaluator = _WatchedEvaluator(rig, settings, confidential.exists, send)
        try:
            verdict = evaluator.grade(case, answer_of(attempt.trace), user, Event())
        except _HeldBack:
            verdict = None
    model = subject.context.models.evaluator
    return Trial(
        earlier=attempt,
        model=model.name if model else "",
        is_case_edited=case != then,
        messages=evaluator.outgoing,
        verdict=verdict,
    )
