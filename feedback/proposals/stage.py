"""Asks and grades on a thread pool, as a run does, and stores nothing."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from threading import Event, local
from typing import Protocol, TypeVar

from assay.agents.base import Answer
from assay.core.cases import Case
from assay.core.errors import Cancelled, Unavailable
from assay.llm.usage import Usage
from assay.sql.literals import without_unknown_literals
from evals.evaluator.redaction import has_unknown_literals
from evals.evaluator.verdict import Verdict
from evals.execution.attempts import (
    Answered,
    AttemptRunner,
    CannotStart,
    Graded,
    PendingResult,
    Report,
)
from evals.runs.target import RunTarget
from feedback.proposals.changes import is_confidential
from feedback.proposals.purse import Purse
from workspaces.drafts.context import Context
from workspaces.jobs.runner import Work
from workspaces.models import Workspace
from workspaces.runtime.agent import AgentRuntime

POLL_SECONDS = 0.5


class Costly(Protocol):
    @property
    def usage(self) -> Usage: ...


K = TypeVar("K")
T = TypeVar("T", bound=Costly)


class OutOfMoney(Exception):
    pass


@dataclass(frozen=True)
class Go:
    """One attempt."""

    answer: Answer
    verdict: Verdict

    @property
    def usage(self) -> Usage:
        return self.answer.usage + self.verdict.usage


class Stage:
    """Only the calling thread touches the ORM."""

    def __init__(
        self, workspace: Workspace, target: RunTarget, purse: Purse, work: Work | None
    ) -> None:
        self.cancel = work.cancel if work else Event()
        self._workspace, self._target, self._purse, self._work = workspace, target, purse, work
        self._benches: list[AttemptRunner] = []
        self._stack = ExitStack()
        self._heard = local()  # A bench reports on the thread that it works on.

    def close(self) -> None:
        self._stack.close()

    def bench_for(self, context: Context) -> AttemptRunner:
        runtime = AgentRuntime(context, self._target.connections, workspace=self._workspace.name)
        self._stack.enter_context(runtime)
        made = AttemptRunner(runtime, context.evaluator, self._target.profiles, self._hear)
        made.cancel = self.cancel
        with self._listening() as heard:
            made.prepare()
        if isinstance(heard[0], CannotStart):
            raise Unavailable(heard[0].verdict.detail)
        self._benches.append(made)
        return made

    def attempt(
        self, on: AttemptRunner, case: Case, end_user: str, number: int
    ) -> Callable[[], Go]:
        user = self._target.profiles[end_user] if end_user else None
        job = PendingResult(result_id=0, case=case, user=user, open_attempts={number: None})
        return partial(self._attempt, on, job)

    def perform(self, tasks: Mapping[K, Callable[[], T]], into: dict[K, T], doing: str) -> None:
        """Skips what `into` has already. Raises OutOfMoney once the work in hand has ended."""
        waiting = deque(key for key in tasks if key not in into)
        in_hand: dict[Future[T], K] = {}
        total, most = len(waiting), self._target.concurrency
        with ThreadPoolExecutor(most) as pool, self._cancelling_on_exit():
            while in_hand or (waiting and not self._purse.is_empty):
                if self._work:
                    self._work.report(f"{doing}: {total - len(waiting) - len(in_hand)} of {total}")
                confidential = is_confidential(self._workspace)
                for each in self._benches:
                    each.confidential = confidential
                while waiting and len(in_hand) < most and not self._purse.is_empty:
                    key = waiting.popleft()
                    in_hand[pool.submit(tasks[key])] = key
                for future in wait(in_hand, POLL_SECONDS, FIRST_COMPLETED).done:
                    into[in_hand.pop(future)] = done = future.result()
                    self._purse.add(done.usage)
        if waiting:
            raise OutOfMoney

    def _attempt(self, on: AttemptRunner, job: PendingResult) -> Go:
        with self._listening() as heard:
            on.work(job)
        answers = [each.answer for each in heard if isinstance(each, Answered)]
        verdicts = [each.verdict for each in heard if isinstance(each, Graded)]
        if not verdicts:
            raise Cancelled
        # A large suite's steps and rows would fill the memory.
        answer = replace(answers[0], steps=()) if answers else Answer()
        if has_unknown_literals(job.case, answer.sql, on.runtime):  # A trial's report is stored.
            written = on.runtime.written_text(job.case.question, *job.case.references)
            answer = replace(answer, sql=without_unknown_literals(answer.sql, written))
        answer = answer if on.runtime.connections.store_values else replace(answer, text="")
        return Go(answer, replace(verdicts[0], evidence=None))

    def _hear(self, report: Report) -> None:
        self._heard.reports.append(report)

    @contextmanager
    def _cancelling_on_exit(self) -> Iterator[None]:
        """Otherwise Ctrl-C, or a worker's time limit, would wait for every call in hand."""
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            self.cancel.set()
            raise

    @contextmanager
    def _listening(self) -> Iterator[list[Report]]:
        self._heard.reports = []
        yield self._heard.reports
