"""Grades stored answers under other settings, to show what would change. Nothing is written."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from threading import Event

from assay.agents.base import Answer
from assay.core.cases import Case
from assay.core.errors import AssayError, InvalidInput
from assay.core.verdicts import Outcome, Reason
from assay.llm.structured import Messages
from assay.llm.usage import Usage
from evals.evaluator.evaluator import Evaluator
from evals.evaluator.quorum import deciding_verdict
from evals.evaluator.verdict import Verdict
from evals.execution.attempts import AttemptResult, grade_answer, run_attempt
from evals.execution.parallel import Confidentiality, run_parallel
from evals.models import Attempt, Result, Run
from evals.runs.regrade import asks_the_same, current_cases, grading_target
from evals.runs.results import deciding_attempt
from evals.runs.target import RunTarget
from workspaces.accounts.access import Actor, require
from workspaces.drafts.context import Kind
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.jobs.runner import Work
from workspaces.models import Organization, Role, Workspace
from workspaces.runtime.agent import AgentRuntime
from workspaces.traces.store import answer_of, dollars


@dataclass(frozen=True)
class RegradePreview:
    verdicts: dict[int, Verdict]  # By the id of the result.
    model: str

    @property
    def cost_usd(self) -> float | None:
        return dollars(sum((verdict.usage for verdict in self.verdicts.values()), Usage()))


def preview_regrade(
    workspace: Workspace, results: Sequence[Result], settings: EvaluatorSettings, work: Work
) -> RegradePreview:
    """Each answer is graded with its own run's case, rules and end user."""
    confidentiality = Confidentiality(workspace.pk)
    left_in_run = Counter(result.run_id for result in results)

    with closing(_RunEvaluators(settings, confidentiality)) as evaluators:

        def task(result: Result) -> Callable[[], Verdict]:
            try:
                answers = _answers(result)
                target, evaluator = evaluators.open(result.run)
            except AssayError as error:
                return partial(_no_verdict, error)
            user = target.end_users[result.end_user] if result.end_user else None
            attempt = partial(
                run_attempt, evaluator, Case(**result.case.content), user, work.cancel
            )
            return partial(_regrade, attempt, answers, result.passes_needed, result.attempts_wanted)

        def close_if_last(result: Result, verdict: Verdict) -> None:
            left_in_run[result.run_id] -= 1
            if not left_in_run[result.run_id]:
                evaluators.close_run(result.run_id)

        verdicts = run_parallel(
            ((each, task(each)) for each in sorted(results, key=lambda each: -each.run_id)),
            concurrency=workspace.concurrency,
            cancel=work.cancel,
            confidentiality=confidentiality,
            on_progress=lambda done: work.report(f"Graded {done} of {len(results)}"),
            on_result=close_if_last,
        )
    return RegradePreview({each.pk: verdicts[each] for each in results}, evaluators.model)


class _RunEvaluators:
    """Keeps an evaluator open for each run whose answers are being graded."""

    def __init__(self, settings: EvaluatorSettings, confidentiality: Confidentiality) -> None:
        self.model = ""
        self._settings, self._confidentiality = settings, confidentiality
        self._open: dict[int, tuple[RunTarget, Evaluator]] = {}

    def open(self, run: Run) -> tuple[RunTarget, Evaluator]:
        if run.pk not in self._open:
            target = grading_target(run, self._settings, leaving_out=[Kind.CASE, Kind.ANSWER])
            runtime = AgentRuntime(target.context, target.connections)
            evaluator = Evaluator(runtime, self._settings, self._confidentiality.is_on)
            self._open[run.pk] = target, evaluator
            choice = target.context.models.evaluator
            self.model = choice.name if choice else ""
        return self._open[run.pk]

    def close_run(self, run_id: int) -> None:
        if opened := self._open.pop(run_id, None):
            opened[1].runtime.close()

    def close(self) -> None:
        for run_id in list(self._open):
            self.close_run(run_id)


def _regrade(
    attempt: Callable[..., AttemptResult], answers: Sequence[Answer], needed: int, wanted: int
) -> Verdict:
    """The deciding verdict, with the cost of all. It stops once too many have failed."""
    verdicts: list[Verdict] = []
    for answer in answers:
        verdicts.append(attempt(answer=answer).verdict)
        if sum(verdict.outcome is Outcome.FAILED for verdict in verdicts) > wanted - needed:
            break
    deciding = deciding_verdict(verdicts, needed=needed, wanted=wanted)
    return replace(deciding, usage=sum((verdict.usage for verdict in verdicts), Usage()))


def _answers(result: Result) -> list[Answer]:
    traces = [attempt.trace for attempt in result.attempts.all()]
    answers = [answer_of(trace) for trace in traces if trace and trace.can_be_graded]
    if len(answers) < result.attempts_wanted:
        raise AssayError(
            "Not every attempt has a whole answer stored, so it cannot be graded again."
        )
    return answers


def _no_verdict(error: AssayError) -> Verdict:
    return Verdict(reason=Reason.EVALUATOR_COULD_NOT_RUN, detail=error.message, graded_by="")


@dataclass(frozen=True, kw_only=True)
class SettingsPreview:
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
        self,
        runtime: AgentRuntime,
        settings: EvaluatorSettings,
        is_confidential: Callable[[], bool],
        send: bool,
    ) -> None:
        super().__init__(runtime, settings, is_confidential)
        self.outgoing: Messages = []
        self._send = send

    def messages(self, case: Case, answer: Answer, executed: Verdict) -> Messages:
        self.outgoing = super().messages(case, answer, executed)
        if not self._send:
            raise _HeldBack
        return self.outgoing


def try_settings(
    result: Result, settings: EvaluatorSettings, *, send: bool, by: Actor
) -> SettingsPreview:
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
    target = grading_target(result.run, settings, leaving_out=[Kind.CASE, Kind.ANSWER])
    user = target.end_users[result.end_user] if result.end_user else None
    confidential = Organization.objects.filter(workspaces=result.workspace_id, confidential=True)
    with AgentRuntime(target.context, target.connections) as runtime:
        evaluator = _WatchedEvaluator(runtime, settings, confidential.exists, send)
        try:
            verdict = grade_answer(evaluator, case, answer_of(attempt.trace), user, Event())
        except _HeldBack:
            verdict = None
    model = target.context.models.evaluator
    return SettingsPreview(
        earlier=attempt,
        model=model.name if model else "",
        is_case_edited=case != then,
        messages=evaluator.outgoing,
        verdict=verdict,
    )
