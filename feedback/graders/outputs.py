"""The part of a trace that a grader is asked about."""

import json

from assay.core.errors import InvalidInput
from assay.llm.grading import Output
from workspaces.models import Trace


def refuse_a_grading(trace: Trace) -> None:
    """A grading has a task id too, which is easily taken for that of the trace it graded."""
    if trace.source == Trace.Source.GRADER:
        raise InvalidInput(f"Task {trace.pk} is a grading. Give the id of the trace it graded.")


def output_of(trace: Trace, step: str = "") -> Output | None:
    """The whole answer, or the last step of this name. None where the trace has no such step."""
    if not step:
        return Output(question=trace.question, sql=trace.sql, text=trace.text)
    found = next((each for each in reversed(trace.steps) if each["name"] == step), None)
    if found is None:
        return output_of(trace) if step == "answer" else None
    # Only a query that is known to be the answer's counts as SQL; any other text may hold rows.
    sql = trace.sql if trace.sql and trace.sql in (found["input"], found["output"]) else ""
    return Output(question=trace.question, sql=sql, text=found["output"] or found["error"])


def validated_output(trace: Trace, step: str) -> Output | None:
    """What an exit validator on this step would have been shown."""
    if step == "answer":
        return None if trace.error else output_of(trace)
    if step == "run_sql" and trace.sql:
        return Output(question=trace.question, sql=trace.sql)
    if step == "draw_chart":
        return (
            Output(question=trace.question, text=json.dumps(trace.chart)) if trace.chart else None
        )
    return output_of(trace, step)
