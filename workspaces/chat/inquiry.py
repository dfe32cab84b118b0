"""Has one question answered, step by step, and stores its trace."""

import logging
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Any
from uuid import UUID

from django.db import transaction

from assay.agents.base import Action, AgentUnavailable, Answer, Question, Step
from assay.agents.trace import Trace as Steps
from assay.errors import AssayError, Cancelled
from assay.logs import log_fault
from assay.sql.row_security.leaks import check_for_leak
from assay.verdicts import Reason
from assay.wording import counted
from workspaces.models import Trace, Workspace
from workspaces.rig import Rig
from workspaces.settings.end_users import Profile
from workspaces.signals import traces_recorded
from workspaces.traces import new_trace

logger = logging.getLogger(__name__)
ROWS_STEP = "fetch_rows"  # Assay's own run of the answer's SQL, after the agent's steps.
SHOWN_ROWS = 200
UNFILTERED_TEXT = "The answer is withheld: it came without a query, so its rows cannot be filtered."
ABANDONED = "The asker left before the answer came."


@dataclass(frozen=True)
class _Reply:
    answer: Answer
    rows: dict[str, Any] | None = None
    error: str = ""


@dataclass(frozen=True, kw_only=True)
class Inquiry:
    """Good for one call of `answer` or `stream`. Where no answer came, `trace.error` says why."""

    workspace: Workspace
    rig: Rig
    question: Question
    user: Profile | None
    conversation: UUID
    filed_under: Mapping[str, Any]

    def answer(self) -> Trace:
        with self.rig:
            return self._store(self._reply(lambda step: None))

    def stream(self) -> Generator[Step | Trace, None, None]:
        """Each step as it ends, then the stored trace. Closing it early stops the agent."""
        steps: SimpleQueue[Step | None] = SimpleQueue()
        with self.rig, ThreadPoolExecutor(1) as thread:
            reply = thread.submit(self._reply, steps.put)
            reply.add_done_callback(lambda _: steps.put(None))
            try:
                yield from iter(steps.get, None)
            finally:
                if not reply.done():
                    self.question.cancel.set()
                    self.rig.close()
                # Stored even for an asker who has left, since its steps were paid for.
                trace = self._store(reply.result())
        yield trace

    def _reply(self, on_step: Callable[[Step], None]) -> _Reply:
        """The slow part. It touches no ORM."""
        taken = Steps(replace(self.question, on_step=on_step))

        def note(step: Step) -> None:
            taken.add(
                step.name,
                input=step.input,
                output=step.output,
                error=step.error,
                usage=step.usage,
                seconds=step.seconds,
            )

        try:
            answer = self.rig.agent(self.user).ask(replace(self.question, on_step=note))
        except AgentUnavailable as outage:
            return _Reply(outage.partial, error=self._why(outage))
        except Exception as error:
            return _Reply(taken.close(Answer()), error=self._why(error))
        if answer.action is not Action.WITHHOLD and self._may_quote_others(answer):
            answer = replace(answer, text="" if answer.sql.strip() else UNFILTERED_TEXT)
        if not answer.sql.strip() or answer.action is Action.WITHHOLD:
            return _Reply(answer)
        rows, step = self._fetch(answer.sql)
        on_step(step)
        seconds = answer.seconds + step.seconds
        return _Reply(replace(answer, steps=(*answer.steps, step), seconds=seconds), rows)

    def _may_quote_others(self, answer: Answer) -> bool:
        """Whether an outside agent's text may have been written from other end users' rows."""
        context = self.rig.context
        if not (self.user and context.has_row_security) or context.agent.kind == "builtin":
            return False
        if not answer.sql.strip():
            return not context.agent_filters_rows and answer.action in (None, Action.ANSWER)
        try:
            reader = self.rig.reader(self.user)
            if context.agent_filters_rows:
                return check_for_leak(answer.sql, reader) is not Reason.MATCH
            return reader.is_protected(answer.sql)
        except AssayError:
            return True

    def _fetch(self, sql: str) -> tuple[dict[str, Any] | None, Step]:
        started = time.monotonic()
        try:
            rows = self.rig.viewer(self.user).query(sql).sample(SHOWN_ROWS)
            step = Step(name=ROWS_STEP, input=sql, output=counted(rows["total"], "row"))
        except Exception as error:
            rows, step = None, Step(name=ROWS_STEP, input=sql, error=self._why(error))
        return rows, replace(step, seconds=time.monotonic() - started)

    def _why(self, error: Exception) -> str:
        if isinstance(error, Cancelled) or self.question.cancel.is_set():
            return ABANDONED
        if isinstance(error, AssayError):
            return error.message
        discreet = self.rig.connections.withholds_values
        log_fault(logger, "A question met a fault in Assay", error, discreet=discreet)
        return f"Assay failed with {type(error).__name__}. Its log has the details."

    def _store(self, reply: _Reply) -> Trace:
        trace = new_trace(
            self.question,
            reply.answer,
            self.user,
            error=reply.error,
            rows=reply.rows,
            workspace=self.workspace,
            conversation=self.conversation,
            **self.filed_under,
        )
        self.rig.make_storable(stored := copy(trace))
        stored.save()
        trace.pk = stored.pk  # The asker is still given all of it.
        # A receiver's fault is logged, and does not cost the asker the answer.
        transaction.on_commit(
            lambda: traces_recorded.send_robust(
                Trace, workspace=self.workspace, traces=[stored], context=self.rig.context
            )
        )
        return trace


def rows_problem(trace: Trace) -> str:
    """Why an answer with SQL has no rows to show."""
    last = trace.steps[-1] if trace.steps else {}
    return str(last.get("error", "")) if last.get("name") == ROWS_STEP else ""
