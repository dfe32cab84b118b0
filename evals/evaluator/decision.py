"""Turns the model's judgement into a verdict. A new threshold needs only this, and no model."""

from dataclasses import replace

from assay.verdicts import Reason
from evals.evaluator.verdict import Mark, Verdict
from workspaces.context.evaluator import EvaluatorSettings

_DECIDED_HERE = (Mark.DISAGREEMENT, Mark.UNMET_CRITERION)


def decide(judged: Verdict, settings: EvaluatorSettings, *, passed: bool = False) -> Verdict:
    """`judged` holds the report, the evidence and any score, which then decides, not `passed`."""
    scoring = ""
    if judged.score is not None and settings.threshold is not None:
        passed = judged.score >= settings.threshold
        scoring = f"Scored {judged.score:g}; the threshold is {settings.threshold:g}."
    unmet = [section for section in judged.report if section.met is False]
    marks = [mark for mark in judged.marks if mark not in _DECIDED_HERE]
    compared = Reason(judged.evidence["reason"]) if judged.evidence else None
    if compared and passed != (compared is Reason.MATCH):
        marks.append(Mark.DISAGREEMENT)

    if passed and settings.strict and judged.evidence and compared not in (None, Reason.MATCH):
        detail = f"The rubric is met, but the results must match too. {judged.evidence['detail']}"
        return replace(judged, reason=Reason(judged.evidence["reason"]), detail=detail, marks=marks)
    if passed:
        marks += [Mark.UNMET_CRITERION] if unmet else []
        detail = scoring or "The rubric is met."
        return replace(judged, reason=Reason.RUBRIC_MET, detail=detail, marks=marks)
    why = f"{unmet[0].name} is not met: {unmet[0].reason}" if unmet else ""
    detail = " ".join(filter(None, [scoring, why])) or "The rubric is not met."
    return replace(judged, reason=Reason.RUBRIC_NOT_MET, detail=detail, marks=marks)
