"""A result's choices and its settlement, as JSON."""

from typing import Any

from evals.runs.reports import result_document, run_summary
from evals.settlement.choices import Choices, lines_between
from evals.settlement.services import Settlement, state_of


def choices_document(choices: Choices) -> dict[str, Any]:
    document: dict[str, Any] = {"seen": state_of(choices.result)}
    for name in ("accept", "reject"):
        choice = choices.choice(accept=name == "accept")
        document[name] = {
            "possible": choice.is_possible,
            "meaning": choice.meaning,
            "lines": lines_between(choices.case, choice.applied_to(choices.case)),
        }
    return document


def settlement_document(settled: Settlement) -> dict[str, Any]:
    verdict = settled.verdict
    return {
        "decision": "accept" if settled.accepted else "reject",
        "key": settled.result.case_key,
        "lines": settled.lines,
        "in_draft": settled.in_draft,
        "outcome": verdict.outcome.value if verdict else None,
        "reason": verdict.reason.value if verdict else None,
        "notes": settled.notes,
        "result": result_document(settled.result),
        "run": run_summary(settled.result.run),
    }
