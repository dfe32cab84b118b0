"""Reads the reply of a team's own agent: strict about the answer, liberal about the rest."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic import ValidationError

from assay.agents import limits
from assay.agents.base import Action, Answer, Step
from assay.agents.trace import shortened
from assay.core.charts import Chart
from assay.core.values import explain
from assay.llm.prices import reported_tokens
from assay.llm.usage import Usage
from assay.sql.rows import storable

ANSWER_KEYS = ("sql", "text", "chart", "action")
KEYS = (*ANSWER_KEYS, "usage", "steps", "build")
HIGHEST_COST = 1_000_000  # More is no real cost, and would not fit a decimal column.


class NotTheProtocol(Exception):
    """The message names the fault, and quotes no value."""


class UnreadableChart(Exception):
    pass


def read_chart(config: Any) -> Chart:
    """A chart from an object that may also hold a title, colours or nulls."""
    if not isinstance(config, Mapping):
        raise UnreadableChart("A chart is an object with type, x and y.")
    try:
        return Chart(**{key: config[key] for key in Chart.model_fields if config.get(key)})
    except ValidationError as error:
        raise UnreadableChart(f"The chart cannot be read: {'; '.join(explain(error))}.") from None


def read_answer(reply: Mapping[str, Any], scrub: Callable[[str], str]) -> Answer:
    """The answer, with the steps that the agent reported and then any notes of Assay's."""

    def clean(value: Any) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return "" if value is None else storable(scrub(text))

    _check(reply)
    steps = _steps(reply.get("steps"), clean)
    chart = None
    if config := reply.get("chart"):
        try:
            chart = read_chart(config)
            chart = chart.model_copy(update={k: clean(v) for k, v in chart.columns.items()})
        except UnreadableChart as fault:
            steps.append(Step(name="chart", input=clean(config), error=str(fault)))
    sql = reply.get("sql") or ""
    if scrub(sql) != sql:
        steps.append(Step(name="secrets", error="The SQL held a secret setting, now hidden."))
    return Answer(
        sql=clean(sql).strip(),
        text=clean(reply.get("text")).strip(),
        chart=chart,
        action=_action(reply.get("action")),
        steps=steps,
        usage=_usage(reply.get("usage")),
        model=shortened(clean(reply.get("model")), limits.NAME_CHARACTERS),
        build=shortened(clean(reply.get("build")), limits.NAME_CHARACTERS),
    )


def _check(reply: Mapping[str, Any]) -> None:
    if reply and not any(key in reply for key in KEYS):
        raise NotTheProtocol(f"it has none of the keys {', '.join(KEYS)}")
    for key, kinds in (("sql", (str,)), ("text", (str, int, float))):
        if reply.get(key) is not None and type(reply[key]) not in kinds:
            raise NotTheProtocol(f"'{key}' must be a string")


def _action(value: Any) -> Action | None:
    if value and str(value).strip().lower() not in (Action.ANSWER, Action.CLARIFY, Action.REFUSE):
        raise NotTheProtocol("'action' must be answer, clarify or refuse")
    return Action(str(value).strip().lower()) if value else None


def _steps(reported: Any, clean: Callable[[Any], str]) -> list[Step]:
    if not reported:
        return []
    items = reported if isinstance(reported, list) else [reported]
    steps = [_step(item, clean) for item in items[: limits.REPORTED_STEPS]]
    if len(items) > len(steps):
        steps.append(Step(name="steps", error=f"{len(items) - len(steps)} more were not kept."))
    return steps


def _step(item: Any, clean: Callable[[Any], str]) -> Step:
    if not isinstance(item, dict):
        text = clean(item)
        name = shortened(text, limits.NAME_CHARACTERS) or "step"
        return Step(name=name, output="" if name == text else text)
    seconds = item.get("seconds")
    timed = isinstance(seconds, int | float) and 0 <= seconds < 1e9
    others = {k: v for k, v in item.items() if k not in ("name", "input", "error", "seconds")}
    return Step(
        name=shortened(clean(item.get("name")), limits.NAME_CHARACTERS) or "step",
        input=clean(item.get("input")),
        output=clean(item.get("output", others or None)),
        error=clean(item.get("error") or None),
        seconds=float(item["seconds"]) if timed else 0.0,
    )


def _usage(report: Any) -> Usage:
    if not isinstance(report, dict):
        return Usage(cost=None)
    usage = reported_tokens(report) or reported_tokens(report, has_output=False) or Usage(cost=None)
    with suppress(InvalidOperation):
        cost = Decimal(str(report.get("cost_usd")))
        if 0 <= cost < HIGHEST_COST:
            return replace(usage, cost=cost)
    return usage
