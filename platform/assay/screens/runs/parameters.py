"""Reads the query parameters of the run screens. One that makes no sense counts as absent."""

from django.http import QueryDict

from assay.verdicts import Reason
from evals.models.runs import OUTCOMES

LONGEST_SEARCH = 200


def number_in(parameters: QueryDict, name: str) -> int | None:
    text = parameters.get(name, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None


def outcome_in(parameters: QueryDict) -> str:
    outcome = parameters.get("outcome", "")
    return outcome if outcome in dict(OUTCOMES) else ""


def reason_in(parameters: QueryDict) -> str:
    reason = parameters.get("reason", "")
    return reason if reason in list(Reason) else ""


def search_in(parameters: QueryDict) -> str:
    return parameters.get("q", "").strip()[:LONGEST_SEARCH]
