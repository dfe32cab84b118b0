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
from assay.cases import Case
from assay.errors import Cancelled, Unavailable
from assay.llm.usage import Usage
from assay.sql.literals import without_unknown_literals
from evals.evaluator.verdict import Verdict
from evals.evaluator.withholding import has_unknown_literals
from evals.runs import bench
from evals.runs.subject import Subject
from feedback.proposals.changes import is_confidential
from feedback.proposals.purse import Purse
from workspaces.context.context import Context
from workspaces.jobs.performing import Work
from workspaces.models import Workspace
from workspaces.rig import Rig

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
        self, workspace: Workspace, subject: Subject, purse: Purse, work: Work | None
    ) -> None:
        self.cancel = work.cancel if work else Event()
        self._workspace, self._subject, self._purse, self._work = workspace, subject, purse, work
        self._benches: list[bench.Bench] = []
        self._stack = ExitStack()
        self._heard = local()  # A bench reports on the thread that it works on.

    def close(self) -> None:
        self._stack.close()

    def bench_for(self, context: Context) -> bench.Bench:
        rig = Rig(context, self._subject.connections, workspace=self._workspace.name)
        self._stack.enter_context(rig)
        made = bench.Bench(rig, context.evaluator, self._subject.profiles, self._hear)
        made.cancel = self.cancel
        with self._listening() as heard:
            made.prepare()
        if isinstance(heard[0], bench.CannotStart):
            raise Unavailable(heard[0].verdict.detail)
        self._benches.append(made)
        return made

    def attempt(self, on: bench.Bench, case: Case, end_user: str, number: int) -> Callable[[], Go]:
        user = self._subject.profiles[end_user] if end_user else None
        job = bench.Job(result_id=0, case=case, user=user, open_attempts={number: None})
        return partial(self._attempt, on, job)

    def perform(self, tasks: Mapping[K, Callable[[], T]], into: dict[K, T], doing: str) -> None:
        """Skips what `into` has already. Raises OutOfMoney once the work in hand has ended."""
        waiting = deque(key for key in tasks if key not in into)
        in_hand: dict[Future[T], K] = {}
        total, most = len(waiting), self._subject.concurrency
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

    def _attempt(self, on: bench.Bench, job: bench.Job) -> Go:
        with self._listening() as heard:
            on.work(job)
        answers = [each.answer for each in heard if isinstance(each, bench.Answered)]
        verdicts = [each.verdict for each in heard if isinstance(each, bench.Graded)]
        if not verdicts:
            raise Cancelled
        # A large suite's steps and rows would fill the memory.
        answer = replace(answers[0], steps=()) if answers else Answer()
        if has_unknown_literals(job.case, answer.sql, on.rig):  # A trial's report is stored.
            written = on.rig.written_text(job.case.question, *job.case.references)
            answer = replace(answer, sql=without_unknown_literals(answer.sql, written))
        answer = answer if on.rig.connections.store_values else replace(answer, text="")
        return Go(answer, replace(verdicts[0], evidence=None))

    def _hear(self, report: bench.Report) -> None:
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
    def _listening(self) -> Iterator[list[bench.Report]]:
        self._heard.reports = []
        yield self._heard.reports
