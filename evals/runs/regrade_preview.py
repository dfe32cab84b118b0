"""Grades stored answers under other settings, to show what would change. Nothing is written."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from threading import Event

from assay.agents.base import Answer, EndUserSnapshot
from assay.core.cases import Case
from assay.core.errors import AssayError, InvalidInput
from assay.core.verdicts import WORST_FIRST, Outcome, Reason
from assay.llm.structured import Messages
from assay.llm.usage import Usage
from evals.evaluator.evaluator import Evaluator
from evals.evaluator.verdict import Verdict, may_leak
from evals.models import Attempt, Result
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

POLL_SECONDS = 0.5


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
    stage = _Stage(workspace, settings, work.cancel)
    verdicts: dict[int, Verdict] = {}
    waiting = sorted(results, key=lambda result: result.run_id)
    left_in_run = Counter(result.run_id for result in results)
    in_hand: dict[Future[Verdict], Result] = {}
    with ExitStack() as stack:
        stack.callback(stage.close_all)
        pool = stack.enter_context(ThreadPoolExecutor(workspace.concurrency))
        while waiting or in_hand:
            work.report(f"Graded {len(verdicts)} of {len(results)}")
            stage.refresh()
            while waiting and len(in_hand) < workspace.concurrency:
                result = waiting.pop()
                in_hand[stage.submit(pool, result)] = result
            for future in wait(in_hand, POLL_SECONDS, FIRST_COMPLETED).done:
                result = in_hand.pop(future)
                verdicts[result.pk] = future.result()
                left_in_run[result.run_id] -= 1
                if not left_in_run[result.run_id]:
                    stage.close(result.run_id)
    return RegradePreview(verdicts, stage.model)


class _Stage:
    """Holds a runtime for each run in hand. Only the calling thread touches the ORM."""

    def __init__(self, workspace: Workspace, settings: EvaluatorSettings, cancel: Event) -> None:
        self.model = ""
        self._settings, self._cancel = settings, cancel
        self._organization = Organization.objects.filter(workspaces=workspace)
        self._confidential = True
        self._open: dict[int, tuple[RunTarget, Evaluator]] = {}

    def refresh(self) -> None:
        self._confidential = self._organization.filter(confidential=True).exists()

    def submit(self, pool: ThreadPoolExecutor, result: Result) -> Future[Verdict]:
        try:
            answers = _answers(result)
            target, evaluator = self._prepared(result)
        except AssayError as error:
            return pool.submit(_no_verdict, error)
        user = target.profiles[result.end_user] if result.end_user else None
        case, spare = Case(**result.case.content), result.attempts_wanted - result.passes_needed
        return pool.submit(self._grade, evaluator, case, answers, user, spare)

    def close(self, run_id: int) -> None:
        if opened := self._open.pop(run_id, None):
            opened[1].runtime.close()

    def close_all(self) -> None:
        for run_id in list(self._open):
            self.close(run_id)

    def _prepared(self, result: Result) -> tuple[RunTarget, Evaluator]:
        if result.run_id not in self._open:
            target = grading_target(
                result.run, self._settings, leaving_out=[Kind.CASE, Kind.ANSWER]
            )
            runtime = AgentRuntime(target.context, target.connections)
            evaluator = Evaluator(runtime, self._settings, lambda: self._confidential)
            self._open[result.run_id] = target, evaluator
            choice = target.context.models.evaluator
            self.model = choice.name if choice else ""
        return self._open[result.run_id]

    def _grade(
        self,
        evaluator: Evaluator,
        case: Case,
        answers: list[Answer],
        user: EndUserSnapshot | None,
        spare: int,
    ) -> Verdict:
        """As in a run, all but `spare` attempts must pass, and a failure outranks an error."""
        verdicts: list[Verdict] = []
        for answer in answers:
            try:
                verdicts.append(evaluator.grade(case, answer, user, self._cancel))
            except AssayError as error:
                verdicts.append(_no_verdict(error))
            if sum(verdict.outcome is Outcome.FAILED for verdict in verdicts) > spare:
                break
        in_order = sorted(verdicts, key=lambda verdict: WORST_FIRST.index(verdict.outcome))
        deciding = next(
            (each for each in in_order if may_leak(each.reason, each.marks) and spare),
            in_order[spare],
        )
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
    user = target.profiles[result.end_user] if result.end_user else None
    confidential = Organization.objects.filter(workspaces=result.workspace_id, confidential=True)
    with AgentRuntime(target.context, target.connections) as runtime:
        evaluator = _WatchedEvaluator(runtime, settings, confidential.exists, send)
        try:
            verdict = evaluator.grade(case, answer_of(attempt.trace), user, Event())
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
