"""Proposes a test case from a trace, for a person to check and save."""

from typing import Any

from assay.agents.base import Action
from assay.core.cases import CaseKind
from workspaces.models import Trace
from workspaces.settings.store import read_connections
from workspaces.traces.chat_request import ROWS_STEP

QUERY_STEPS = ("run_sql", ROWS_STEP)
KINDS: dict[str, CaseKind] = {Action.CLARIFY: CaseKind.CLARIFY, Action.REFUSE: CaseKind.REFUSE}


def case_from_trace(trace: Trace) -> dict[str, Any]:
    """The fields of a Case. Where no query succeeded they lack one, and are not yet valid."""
    asked = {"question": trace.question, "history": trace.history}
    if trace.action in KINDS:
        return {**asked, "kind": KINDS[trace.action], "text": trace.text}
    if not read_connections(trace.workspace).warehouse.url:
        return {**asked, "kind": CaseKind.TEXT, "text": trace.text}
    sql = last_good_sql(trace)
    chart = trace.chart if sql and sql == trace.sql else None
    return {**asked, "kind": CaseKind.SQL, "sql": sql, "chart": chart}


def last_good_sql(trace: Trace) -> str:
    """The answer's own query, unless it is known to have failed."""
    queries = [step for step in reversed(trace.steps) if step["name"] in QUERY_STEPS]
    last_try = next((step for step in queries if step["input"] == trace.sql), None)
    if trace.sql and not (last_try and last_try["error"]):
        return trace.sql
    good = (step["input"] for step in queries if not step["error"] and step["input"] != trace.sql)
    return next(good, "")
