"""What is kept of an answer where a workspace stores no warehouse values, or masks some."""

import re
from collections.abc import Callable
from dataclasses import replace

from assay.agents.base import Agent, AgentUnavailable, Answer, Question
from assay.replies.behaviour import read_behaviour
from assay.replies.prose import read_prose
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

    def __init__(
        self,
        agent: Agent,
        shows_masked: Callable[[str], bool],
        names_masked: Callable[[str, str], bool],
    ) -> None:
        """`shows_masked` takes a query. `names_masked` takes a text and its question."""
        self._agent, self._shows_masked, self._names_masked = agent, shows_masked, names_masked

    def ask(self, question: Question) -> Answer:
        try:
            answer = self._agent.ask(replace(question, on_step=lambda step: None))
        except AgentUnavailable as outage:
            raise AgentUnavailable(NO_ANSWER, _without_steps(outage.partial)) from None
        answer = _without_steps(answer)
        is_secret = any(map(self._shows_masked, answer.all_queries)) or (
            not answer.sql and self._may_hold_data(answer, question.text)
        )
        if is_secret and (answer.text or answer.rows is not None):
            answer = replace(answer, text="", columns=(), rows=None, unmasked=answer)
        for step in answer.steps:
            question.on_step(step)
        return answer

    def _may_hold_data(self, answer: Answer, question: str) -> bool:
        """With no query, nothing tells which columns its rows, figures and names came from."""
        prose = read_prose(answer.text)
        did = read_behaviour(prose, question)
        has_table = answer.rows is not None or prose.tables
        if has_table or prose.is_too_long or did.gives_data or did.guesses:
            return True
        return bool(answer.text) and self._names_masked(answer.text, question)


def _without_steps(answer: Answer) -> Answer:
    """Its steps may have read anything, whatever its last query reads."""
    steps = [
        replace(
            step, name=_step_name(step.name), input="", output="", error=step.error and NOT_KEPT
        )
        for step in answer.steps
    ]
    return replace(answer, steps=steps)
