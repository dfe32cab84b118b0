"""Probes, shared causes and the work that is left, as JSON."""

from collections.abc import Mapping
from typing import Any

from assay.core.formatting import counted
from assay.core.verdicts import Outcome
from evals.evaluator.verdict import FollowUp
from evals.insights.queue import activity, count_waiting
from evals.models import Run, StoredProbe

_OF_EVERY_PROBE = ("outcome", "summary", "assumed", "databases_tried", "timed_out")
_OF_A_FIND = ("tables", "reference_result", "answer_result", "suggestions", "holds_real_values")


def probe_keys(content: Mapping[str, Any] | None) -> dict[str, Any]:
    """The keys that a result, an attempt and a compared pair share."""
    if content is None:
        return {"probe": None, "counterexample": None}
    is_find = content["outcome"] == StoredProbe.FOUND
    facts = {name: content[name] for name in _OF_EVERY_PROBE}
    return {
        "probe": {**facts, "ignored": content.get("ignored", [])},
        "counterexample": {name: content[name] for name in _OF_A_FIND} if is_find else None,
    }


def insights_document(run: Run) -> dict[str, Any]:
    counts, job = count_waiting(run), run.insights_job
    return {
        "activity": activity(run),
        "to_explain": counts.get(FollowUp.EXPLANATION, 0),
        "to_probe": counts.get(FollowUp.PROBE, 0),
        "finds": run.results.filter(probe__outcome=StoredProbe.FOUND).count(),
        "problem": (job.problem or None) if job and counts else None,
    }


def work_left(insights: Mapping[str, Any]) -> str:
    """In words; empty where there is none."""
    counts = {"explained": insights["to_explain"], "probed": insights["to_probe"]}
    left = [f"{counted(count, 'answer')} not {verb} yet" for verb, count in counts.items() if count]
    return " and ".join(left)


def causes_document(run: Run) -> list[dict[str, Any]]:
    """The run's explained failures by cause, the commonest first."""
    explained = run.results.filter(outcome=Outcome.FAILED, explanation__isnull=False)
    rows = explained.values_list("pk", "case_key", "end_user", "explanation__changes")
    stored = {(pk, key, user): {"changes": changes} for pk, key, user, changes in rows}
    if not stored:
        return []
    from assay.sql.explain import shared_causes  # Late, for a run that passes has no use for it.

    return [
        {
            "cause": group.cause,
            "title": group.title,
            "results": [
                {"id": pk, "key": key, "user": by or None} for pk, key, by in group.members
            ],
        }
        for group in shared_causes(stored)
    ]
