"""Asks and grades in any context between the version and the draft. It touches no ORM."""

from collections.abc import Collection
from functools import lru_cache
from threading import Event, Lock

from assay.agents.base import AgentUnavailable, Answer, Question
from assay.errors import AssayError, Cancelled
from assay.llm.usage import Usage
from assay.sql.warehouse import Warehouse
from evals.blame.planning import Lead, Plan
from evals.evaluator.evaluator import Evaluator
from evals.evaluator.verdict import Verdict
from workspaces.context.context import Context
from workspaces.rig import Rig
from workspaces.traces import dollars

CONTEXTS_KEPT = 64


class CapReached(AssayError):
    code = "cost_cap"


class Laboratory:
    """Shared by every case: one warehouse, one rig for each set of edits, and one bill."""

    def __init__(self, plan: Plan, cancel: Event) -> None:
        self.edits, self.version, self.cancel = plan.edits, plan.version, cancel
        self.attempts = plan.options.attempts
        self.confidential = True  # Until the job says otherwise; it keeps this current.
        self.suspects: frozenset[str] = frozenset()  # What has broken other cases.
        self.agent_calls = 0
        self.stop_reason: str | None = None
        self.rig = Rig(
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

    def ask(self, lead: Lead, applied: frozenset[str], attempt: int) -> Answer:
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
        agent = self._evaluator(applied).rig.agent(lead.user)
        with self._lock:
            self.agent_calls += 1
        try:
            answer = agent.ask(question)
        except AgentUnavailable as outage:
            self._spend(outage.partial.usage)
            raise
        self._spend(answer.usage)
        return answer

    def grade(self, lead: Lead, applied: frozenset[str], answer: Answer) -> Verdict:
        evaluator, case = self._evaluator(applied), self.edits.case(lead.key, applied)
        if evaluator.settings.kind == "model":
            self._check_may_spend()
        verdict = evaluator.grade(case, answer, lead.user, self.cancel)
        self._spend(verdict.usage)
        return verdict

    def _new_evaluator(self, applied: frozenset[str]) -> Evaluator:
        rig = _Borrowing(self.edits.context(applied), self.rig, self._workspace)
        return Evaluator(rig, rig.context.evaluator, rig.is_confidential)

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


class _Borrowing(Rig):
    """Reads another rig's warehouse, under its own context's rules."""

    def __init__(self, context: Context, lender: Rig, workspace: str) -> None:
        super().__init__(
            context, lender.connections, workspace=workspace, is_confidential=lender.is_confidential
        )
        self._lender = lender

    @property
    def warehouse(self) -> Warehouse:
        return self._lender.warehouse
