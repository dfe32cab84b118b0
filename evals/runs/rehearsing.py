"""Grades the stored answers of many results under other settings. Nothing is written."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from threading import Event

from assay.agents.base import Answer
from assay.cases import Case
from assay.errors import AssayError
from assay.llm.usage import Usage
from assay.verdicts import Outcome, Reason
from evals.evaluator.evaluator import Evaluator
from evals.evaluator.verdict import Verdict, may_leak
from evals.models import Result
from evals.runs.regrading import grading_subject
from evals.runs.subject import Subject
from workspaces.context.context import Kind
from workspaces.context.evaluator import EvaluatorSettings
from workspaces.jobs.performing import Work
from workspaces.models import Organization, Workspace
from workspaces.rig import Rig
from workspaces.settings.end_users import Profile
from workspaces.traces import answer_of, dollars

POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Rehearsal:
    verdicts: dict[int, Verdict]  # By the id of the result.
    model: str

    @property
    def cost_usd(self) -> float | None:
        return dollars(sum((verdict.usage for verdict in self.verdicts.values()), Usage()))


def rehearse(
    workspace: Workspace, results: Sequence[Result], settings: EvaluatorSettings, work: Work
) -> Rehearsal:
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
    return Rehearsal(verdicts, stage.model)


class _Stage:
    """Holds a rig for each run in hand. Only the calling thread touches the ORM."""

    def __init__(self, workspace: Workspace, settings: EvaluatorSettings, cancel: Event) -> None:
        self.model = ""
        self._settings, self._cancel = settings, cancel
        self._organization = Organization.objects.filter(workspaces=workspace)
        self._confidential = True
        self._open: dict[int, tuple[Subject, Evaluator]] = {}

    def refresh(self) -> None:
        self._confidential = self._organization.filter(confidential=True).exists()

    def submit(self, pool: ThreadPoolExecutor, result: Result) -> Future[Verdict]:
        try:
            answers = _answers(result)
            subject, evaluator = self._prepared(result)
        except AssayError as error:
            return pool.submit(_no_verdict, error)
        user = subject.profiles[result.end_user] if result.end_user else None
        case, spare = Case(**result.case.content), result.attempts_wanted - result.passes_needed
        return pool.submit(self._grade, evaluator, case, answers, user, spare)

    def close(self, run_id: int) -> None:
        if opened := self._open.pop(run_id, None):
            opened[1].rig.close()

    def close_all(self) -> None:
        for run_id in list(self._open):
            self.close(run_id)

    def _prepared(self, result: Result) -> tuple[Subject, Evaluator]:
        if result.run_id not in self._open:
            subject = grading_subject(
                result.run, self._settings, leaving_out=[Kind.CASE, Kind.ANSWER]
            )
            rig = Rig(subject.context, subject.connections)
            evaluator = Evaluator(rig, self._settings, lambda: self._confidential)
            self._open[result.run_id] = subject, evaluator
            choice = subject.context.models.evaluator
            self.model = choice.name if choice else ""
        return self._open[result.run_id]

    def _grade(
        self,
        evaluator: Evaluator,
        case: Case,
        answers: list[Answer],
        user: Profile | None,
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
        ranks = [Outcome.FAILED, Outcome.ERROR, Outcome.PASSED]
        in_order = sorted(verdicts, key=lambda verdict: ranks.index(verdict.outcome))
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
