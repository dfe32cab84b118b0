"""Says what changed, when the version's own context no longer passes a case."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from assay.agents.base import Answer
from assay.core.verdicts import Reason
from evals.blame.schemas import Culprit
from evals.evaluator.verdict import EXECUTION
from evals.execution.attempts import AttemptResult

_NO_LONGER_RUNS = {
    Reason.REFERENCE_ERROR: "the reference",
    Reason.ANSWER_ERROR: "the answer that passed",
    Reason.ANSWER_REFUSED: "the answer that passed",
}


@dataclass(frozen=True, kw_only=True)
class EarlierPass:
    answer: Answer
    evidence: dict[str, Any] | None
    has_other_warehouse: bool
    has_other_attributes: bool  # The end user's, which decide the rows that they see.


def why_the_same_answer_fails(then: EarlierPass, now: AttemptResult) -> tuple[Culprit, str]:
    """`now` is the answer that passed, graded again in the version's context."""
    verdict = now.verdict
    was, is_now = then.evidence or {}, verdict.evidence or {}
    if query := _NO_LONGER_RUNS.get(verdict.reason):
        words = f"The schema changed: {query} no longer runs. {verdict.detail}"
        return Culprit.SCHEMA, words + _conditions(then)
    if _columns(is_now) and _columns(was) != _columns(is_now):
        words = "The schema changed: the same queries now return other columns."
        return Culprit.SCHEMA, words + _conditions(then)
    if verdict.reason is Reason.ANSWER_TIMEOUT:
        words = "The data or the time limit changed: the answer that passed now runs too long."
        return Culprit.DATA, words + _conditions(then)
    is_judged = verdict.graded_by != EXECUTION
    stopped_matching = was.get("reason") != is_now.get("reason")
    if is_judged and not stopped_matching and _rows(was) == _rows(is_now):
        return Culprit.EVALUATOR, (
            f"The evaluator changed: {verdict.graded_by} now fails the very answer that it "
            "passed, under the same settings and on the same rows."
        )
    words = (
        "The data changed: the very answer that passed no longer agrees with the reference "
        f"({verdict.reason}). It may have been right only by luck."
    )
    return Culprit.DATA, words + _conditions(then)


def why_the_agent_answers_otherwise(then: EarlierPass, now: AttemptResult) -> tuple[Culprit, str]:
    """The answer that passed still does, and `now` is what the agent says instead."""
    words = (
        "The model or the agent's own code changed: given the same context it now answers "
        "otherwise each time, while its earlier answer still passes."
    )
    for what, was, is_now in [
        ("model", then.answer.model, now.answer.model),
        ("build", then.answer.build, now.answer.build),
    ]:
        if was and is_now and was != is_now:
            words += f" Its {what} was {was}, and is now {is_now}."
    return Culprit.MODEL, words + _conditions(then)


def _conditions(then: EarlierPass) -> str:
    notes = [
        (then.has_other_warehouse, " It passed on another warehouse."),
        (then.has_other_attributes, " The end user's attributes have changed since it passed."),
    ]
    return "".join(note for applies, note in notes if applies)


def _samples(evidence: dict[str, Any]) -> list[dict[str, Any]]:
    return [sample for side in ("expected", "actual") if (sample := evidence.get(side))]


def _columns(evidence: dict[str, Any]) -> list[list[str]]:
    return [sample["columns"] for sample in _samples(evidence)]


def _rows(evidence: dict[str, Any]) -> list[tuple[int, Counter[str]]]:
    return [(each["total"], Counter(map(repr, each["rows"]))) for each in _samples(evidence)]
