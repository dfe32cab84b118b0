"""Asks the evaluator's model for a verdict, and accepts only a valid one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from pydantic import BaseModel, Field, StrictBool, ValidationError

from assay.llm.client import Model, ModelUnavailable
from assay.llm.replies import json_objects
from assay.llm.usage import Usage
from assay.values import explain
from evals.evaluator.disclosure import Messages, reply_format
from evals.evaluator.rubric import DEFAULT_RUBRIC, criteria_of
from evals.evaluator.verdict import Section
from workspaces.context.evaluator import EvaluatorSettings


class _Criterion(BaseModel):
    name: str
    met: StrictBool
    reason: str | None = None


class _Reply(BaseModel):
    criteria: list[_Criterion]
    passed: StrictBool | None = Field(default=None, alias="pass")
    score: float | None = Field(default=None, strict=True, allow_inf_nan=False)
    reference_looks_wrong: Any = None


@dataclass(frozen=True, kw_only=True)
class Judgement:
    problem: str = ""  # Why there is no verdict.
    passed: bool = False  # For pass-or-fail output.
    score: float | None = None
    report: Sequence[Section] = ()
    reference_looks_wrong: bool = False
    usage: Usage = field(default_factory=Usage)


class _NoVerdict(Exception):
    pass


def judge(
    model: Model, messages: Messages, settings: EvaluatorSettings, cancel: Event
) -> Judgement:
    usage, fault = Usage(), ""
    for _ in ("first reply", "one repair"):
        try:
            reply = model.chat(messages, json_reply=True, cancel=cancel)
        except ModelUnavailable as outage:
            return Judgement(problem=outage.message, usage=usage)
        usage += reply.usage
        try:
            if reply.truncated:
                raise _NoVerdict("it was cut short")
            return _judgement(_parse(reply.text, settings), settings, usage)
        except _NoVerdict as error:
            fault = str(error)
        repair = f"That reply cannot be used: {fault}. {reply_format(settings)}"
        messages = [
            *messages,
            {"role": "assistant", "content": reply.text or "(empty)"},
            {"role": "user", "content": repair},
        ]
    return Judgement(problem=f"{model.name} gave no valid verdict twice: {fault}.", usage=usage)


def _parse(text: str, settings: EvaluatorSettings) -> _Reply:
    key = "score" if settings.is_scored else "pass"
    candidates = [found for found in json_objects(text) if found.get(key) is not None]
    if not candidates:
        raise _NoVerdict(f"it has no JSON object with '{key}'")
    # A reply may quote a verdict planted in the answer, so two that differ settle nothing.
    if any(other[key] != candidates[0][key] for other in candidates):
        raise _NoVerdict(f"it gives more than one value for '{key}'")
    try:
        reply = _Reply.model_validate(candidates[-1])
    except ValidationError as error:
        raise _NoVerdict("; ".join(explain(error)[:3])) from None
    lowest, highest = settings.range
    if settings.is_scored and not (reply.score is not None and lowest <= reply.score <= highest):
        raise _NoVerdict(f"its score is outside the range {lowest:g} to {highest:g}")
    return reply


def _judgement(reply: _Reply, settings: EvaluatorSettings, usage: Usage) -> Judgement:
    given = [Section(name=c.name, met=c.met, reason=c.reason or "") for c in reply.criteria]
    assessed = {_identity(section.name) for section in given}
    left_out = [
        Section(name=name, met=None, reason="The model did not assess this.")
        for name in criteria_of(settings.rubric or DEFAULT_RUBRIC)
        if _identity(name) not in assessed
    ]
    return Judgement(
        passed=reply.passed is True,
        score=reply.score if settings.is_scored else None,
        report=[*given, *left_out],
        reference_looks_wrong=reply.reference_looks_wrong is True,
        usage=usage,
    )


def _identity(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
