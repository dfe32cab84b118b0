"""Asks and grades a case in the contexts between a version and the draft, each at most once."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from threading import Event, Lock

from assay.agents.base import AgentUnavailable, Answer, Question
from assay.core.errors import AssayError, Cancelled, Unavailable
from assay.core.verdicts import Outcome, Reason
from assay.llm.usage import Usage
from assay.sql.warehouse import Warehouse
from evals.blame.candidates import BlamePlan, Candidate
from evals.blame.schemas import Trial
from evals.evaluator.evaluator import Evaluator
from evals.evaluator.verdict import Verdict
from workspaces.drafts.context import Context
from workspaces.runtime.agent import AgentRuntime
from workspaces.traces.store import dollars

CONTEXTS_KEPT = 64
# An edit or the warehouse can break a reference. Other errors say nothing about either.
BROKEN_REFERENCE = (
    Reason.REFERENCE_ERROR,
    Reason.EMPTY_REFERENCE,
    Reason.UNSTABLE_REFERENCE,
    Reason.RESULT_TOO_LARGE,
)


class CapReached(AssayError):
    code = "cost_cap"


class TrialRunner:
    """Shared by every case: one warehouse, one runtime for each set of edits, and one bill."""

    def __init__(self, plan: BlamePlan, cancel: Event) -> None:
        self.edits, self.version, self.cancel = plan.edits, plan.version, cancel
        self.attempts = plan.options.attempts
        self.confidential = True  # Until the job says otherwise; it keeps this current.
        self.suspects: frozenset[str] = frozenset()  # What has broken other cases.
        self.agent_calls = 0
        self.stop_reason: str | None = None
        self.runtime = AgentRuntime(
            plan.draft.context, plan.draft.connections, is_confidential=lambda: self.confidential
        )
        self._workspace, self._cap = plan.workspace.name, plan.options.max_cost_usd
        self._usage, self._lock = Usage(), Lock()
        self._evaluator = lru_cache(CONTEXTS_KEPT)(self._new_evaluator)

    @property
    def cost_usd(self) -> float | None:
        return dollars(self._usage)

    def suspect(self, causes: Collection[str]) -> None:
        with self._lock:
            self.suspects |= set(causes)

    def ask(self, lead: Candidate, applied: frozenset[str], attempt: int) -> Answer:
        self._check_may_spend()
        case = self.edits.case(lead.key, applied)
        question = Question(
            text=case.question,
            instructions=case.instructions,
            history=case.history,
            case_key=case.key,
            attempt=attempt,
            cancel=self.cancel,
        )
        agent = self._evaluator(applied).runtime.agent(lead.user)
        with self._lock:
            self.agent_calls += 1
        try:
            answer = agent.ask(question)
        except AgentUnavailable as outage:
            self._spend(outage.partial.usage)
            raise
        self._spend(answer.usage)
        return answer

    def grade(self, lead: Candidate, applied: frozenset[str], answer: Answer) -> Verdict:
        evaluator, case = self._evaluator(applied), self.edits.case(lead.key, applied)
        if evaluator.settings.kind == "model":
            self._check_may_spend()
        verdict = evaluator.grade(case, answer, lead.user, self.cancel)
        self._spend(verdict.usage)
        return verdict

    def _new_evaluator(self, applied: frozenset[str]) -> Evaluator:
        runtime = SharedWarehouseRuntime(self.edits.context(applied), self.runtime, self._workspace)
        return Evaluator(runtime, runtime.context.evaluator, runtime.is_confidential)

    def _spend(self, usage: Usage) -> None:
        with self._lock:
            self._usage += usage

    def _check_may_spend(self) -> None:
        if self.cancel.is_set():
            raise Cancelled
        if self._cap is None:
            return
        if self.cost_usd is None:
            self.stop_reason = "The cost of a reply is unknown, so the cost cap cannot be kept."
        elif self.cost_usd >= self._cap:
            self.stop_reason = f"It reached its cost cap of ${self._cap:g}."
        if self.stop_reason:
            raise CapReached(self.stop_reason)


class SharedWarehouseRuntime(AgentRuntime):
    """Reads another runtime's warehouse, under its own context's rules."""

    def __init__(self, context: Context, lender: AgentRuntime, workspace: str) -> None:
        super().__init__(
            context, lender.connections, workspace=workspace, is_confidential=lender.is_confidential
        )
        self._lender = lender

    @property
    def warehouse(self) -> Warehouse:
        return self._lender.warehouse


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
    def __init__(self, laboratory: TrialRunner, lead: Candidate) -> None:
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
        if verdict.outcome is Outcome.NEEDS_REVIEW:
            raise Unavailable(f"An answer needs review, so settle it first. {verdict.detail}")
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
