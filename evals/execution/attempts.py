"""The slow work of a run: asking and grading. It runs on threads, and touches no ORM."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from threading import Event
from typing import Any

from assay.agents.base import AgentUnavailable, Answer, EndUserSnapshot, Question
from assay.core.cases import Case
from assay.core.errors import AssayError, Cancelled
from assay.core.logs import log_fault
from assay.core.verdicts import Reason
from assay.sql.errors import WarehouseUnavailable
from evals.evaluator.evaluator import Evaluator
from evals.evaluator.verdict import Verdict
from evals.row_security import check_runtime
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.runtime.agent import AgentRuntime
from workspaces.runtime.privacy import NO_ANSWER
from workspaces.runtime.warehouses import OwnDatabase

logger = logging.getLogger(__name__)
RECONNECT_PAUSES = (0, 0.5, 1.5)  # Seconds, for a warehouse that was there when the run began.


@dataclass(frozen=True, kw_only=True)
class PendingResult:
    """What is left to do for one result."""

    result_id: int
    case: Case
    user: EndUserSnapshot | None
    open_attempts: Mapping[int, Answer | None]  # By number, with the answer if one is stored.


@dataclass(frozen=True)
class Ready:
    row_security: dict[str, Any]


@dataclass(frozen=True)
class CannotStart:
    verdict: Verdict  # It stands for every open case.


@dataclass(frozen=True)
class Answered:
    job: PendingResult
    question: Question
    answer: Answer
    error: str = ""


@dataclass(frozen=True)
class Graded:
    job: PendingResult
    attempt: int
    verdict: Verdict
    seconds: float = 0.0


@dataclass(frozen=True)
class Released:
    job: PendingResult


Report = Ready | CannotStart | Answered | Graded | Released


class AttemptRunner:
    def __init__(
        self,
        runtime: AgentRuntime,
        settings: EvaluatorSettings,
        profiles: Mapping[str, EndUserSnapshot],
        report: Callable[[Report], None],
    ) -> None:
        self.runtime, self.profiles = runtime, profiles
        self.cancel = Event()  # Abandons the work in hand.
        self.wind_down = Event()  # Finishes the attempts in hand, and starts no more.
        self.confidential = True  # Until the driver says otherwise; it keeps this current.
        runtime.is_confidential = lambda: self.confidential
        self.known_probes: dict[str, dict[str, Any]] = {}
        self._settings, self._report = settings, report

    def prepare(self) -> None:
        try:
            self._evaluator = Evaluator(
                self.runtime, self._settings, self.runtime.is_confidential, self.known_probes
            )
            self.runtime.connect()
            self._report(Ready(check_runtime(self.runtime, self.profiles)))
        except Exception as error:
            self._report(CannotStart(self._no_verdict(error, Reason.EVALUATOR_COULD_NOT_RUN)))

    def work(self, job: PendingResult) -> None:
        try:
            for number, answer in job.open_attempts.items():
                if self.wind_down.is_set() or self.cancel.is_set():
                    break
                started = time.monotonic()
                verdict = self._attempt(job, number, answer)
                # Cancelling breaks the work in hand, and that says nothing about the case.
                if not self.cancel.is_set():
                    self._report(Graded(job, number, verdict, time.monotonic() - started))
        finally:
            self._report(Released(job))

    def _attempt(self, job: PendingResult, number: int, answer: Answer | None) -> Verdict:
        try:
            answer = answer or self._ask(job, number)
            for pause in RECONNECT_PAUSES:
                with suppress(WarehouseUnavailable):
                    return self._evaluator.grade(job.case, answer, job.user, self.cancel)
                self.cancel.wait(pause)
            return self._evaluator.grade(job.case, answer, job.user, self.cancel)
        except Exception as error:  # One bad case never spoils another.
            return self._no_verdict(error, Reason.AGENT_UNAVAILABLE)

    def _ask(self, job: PendingResult, number: int) -> Answer:
        question = Question(
            text=job.case.question,
            instructions=job.case.instructions,
            history=job.case.history,
            case_key=job.case.key,
            attempt=number,
            cancel=self.cancel,
        )
        try:
            answer = self.runtime.agent(job.user).ask(question)
        except AgentUnavailable as outage:
            if not self.cancel.is_set():
                self._report(Answered(job, question, outage.partial, outage.message))
            raise
        self._report(Answered(job, question, answer))
        return answer

    def _no_verdict(self, error: Exception, otherwise: Reason) -> Verdict:
        if isinstance(error, WarehouseUnavailable | OwnDatabase):
            return Verdict(reason=Reason.WAREHOUSE_UNAVAILABLE, detail=error.message, graded_by="")
        if isinstance(error, AssayError):
            is_withheld = (
                isinstance(error, AgentUnavailable) and not self.runtime.connections.store_values
            )
            detail = NO_ANSWER if is_withheld else error.message
            return Verdict(reason=otherwise, detail=detail, graded_by="")
        if not isinstance(error, Cancelled) and not self.cancel.is_set():
            discreet = self.runtime.connections.withholds_values
            log_fault(logger, "A case met a fault in Assay", error, discreet=discreet)
        detail = f"Assay failed with {type(error).__name__}. Its log has the details."
        return Verdict(reason=Reason.INTERNAL_ERROR, detail=detail, graded_by="")
