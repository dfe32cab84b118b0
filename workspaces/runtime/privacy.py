"""What is kept of an answer where a workspace stores no warehouse values, or masks some."""

import re
from collections.abc import Callable
from dataclasses import replace

from assay.agents.base import Agent, AgentUnavailable, Answer, Question
from assay.sql.literals import without_unknown_literals
from workspaces.models import Trace, Workspace
from workspaces.runtime.connections import Connections

NOT_KEPT = "Not kept, since it may quote the warehouse."
CAUSE_NOT_KEPT = "The cause is not kept, since it may quote the warehouse."
NO_ANSWER = f"The agent gave no answer. {CAUSE_NOT_KEPT}"
_NAME_IN_CODE = re.compile(r"[A-Za-z_]+(?:[-_]?\d{1,2})?|[a-z]+(?:-[a-z]+)+")


def stores_values(workspace_id: int) -> bool:
    encrypted = Workspace.objects.values_list("sealed_connections", flat=True).get(pk=workspace_id)
    return Connections.decrypted(encrypted).store_values


def hide_literals(trace: Trace, known: str) -> None:
    known = f"{known}\n{trace.question.casefold()}"
    sql = without_unknown_literals(trace.sql, known)
    queries = trace.queries and [without_unknown_literals(each, known) for each in trace.queries]
    trace.is_abridged |= sql != trace.sql or queries != trace.queries
    trace.steps = [
        step | {"input": step["input"].replace(trace.sql, sql)} if trace.sql else step
        for step in trace.steps
    ]
    # A query that was found in the text is still there too.
    trace.text = trace.text.replace(trace.sql, sql) if trace.sql else trace.text
    trace.sql, trace.queries = sql, queries


def abridge(trace: Trace, known: str) -> None:
    """Leaves the question, the shape of the query, and each step's name, time and cost."""
    hide_literals(trace, known)
    trace.is_abridged |= bool(trace.text or trace.shown)
    trace.text, trace.rows, trace.shown = "", None, None
    trace.error = trace.error and NOT_KEPT
    trace.history = [turn for turn in trace.history if turn["role"] == "user"]
    trace.steps = [
        step
        | {"input": "", "output": "", "error": step["error"] and NOT_KEPT}
        | {"name": _step_name(step["name"])}
        for step in trace.steps
    ]


def _step_name(name: str) -> str:
    """One written like a name in code. A phrase, such as "Look up Acme", may quote a row."""
    return name if _NAME_IN_CODE.fullmatch(name) else "step"


class MaskingAgent:
    """An agent that reads the warehouse by itself, and so has seen what is masked."""

    def __init__(self, agent: Agent, shows_masked: Callable[[str], bool]) -> None:
        self._agent, self._shows_masked = agent, shows_masked

    def ask(self, question: Question) -> Answer:
        try:
            answer = self._agent.ask(replace(question, on_step=lambda step: None))
        except AgentUnavailable as outage:
            raise AgentUnavailable(NO_ANSWER, _without_steps(outage.partial)) from None
        answer = _without_steps(answer)
        if any(map(self._shows_masked, answer.all_queries)):
            if answer.text or answer.rows is not None:
                answer = replace(answer, text="", columns=(), rows=None, unmasked=answer)
        elif answer.rows is not None and not answer.sql:  # Nothing tells where they came from.
            answer = replace(answer, text="", columns=(), rows=None, unmasked=answer)
        for step in answer.steps:
            question.on_step(step)
        return answer


def _without_steps(answer: Answer) -> Answer:
    """Its steps may have read anything, whatever its last query reads."""
    steps = [
        replace(
            step, name=_step_name(step.name), input="", output="", error=step.error and NOT_KEPT
        )
        for step in answer.steps
    ]
    return replace(answer, steps=steps)
