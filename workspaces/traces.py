"""Turns an agent's answer into a stored trace, and back."""

from typing import Any

from assay.agents.base import Action, Answer, Question, Step
from assay.charts import Chart
from assay.llm.usage import Usage
from assay.sql.rows import storable
from assay.storage import storable_json
from workspaces.models import Trace
from workspaces.settings.end_users import Profile


def dollars(usage: Usage) -> float | None:
    return None if usage.cost is None else float(usage.cost)


def new_trace(
    question: Question, answer: Answer, user: Profile | None, *, error: str = "", **fields: Any
) -> Trace:
    """An unsaved trace. `fields` say where it belongs: its workspace, source and version."""
    asked = "\n\n".join(filter(None, [question.text, question.instructions]))
    return Trace(
        question=storable(asked),
        history=storable_json([turn.as_json() for turn in question.history]),
        end_user=user.name if user else "",
        tenant=user.tenant or "" if user else "",
        sql=storable(answer.sql),
        text=storable(answer.text),
        chart=storable_json(answer.chart.as_json()) if answer.chart else None,
        action=answer.action or "",
        steps=[step_as_json(step) for step in answer.steps],
        error=storable(error),
        model=storable(answer.model),
        build=storable(answer.build),
        input_tokens=answer.usage.input_tokens,
        cached_tokens=answer.usage.cached_tokens,
        output_tokens=answer.usage.output_tokens,
        cost_usd=dollars(answer.usage),
        seconds=answer.seconds,
        **fields,
    )


def step_as_json(step: Step) -> dict[str, Any]:
    return {
        "name": storable(step.name),
        "input": storable(step.input),
        "output": storable(step.output),
        "error": storable(step.error),
        "seconds": step.seconds,
        "input_tokens": step.usage.input_tokens,
        "output_tokens": step.usage.output_tokens,
        "cost_usd": dollars(step.usage),
    }


def answer_of(trace: Trace) -> Answer:
    """The part of a trace that is graded."""
    return Answer(
        sql=trace.sql,
        text=trace.text,
        chart=Chart(**trace.chart) if trace.chart else None,
        action=Action(trace.action) if trace.action else None,
    )
