"""Probes, shared causes and the work that is left, as JSON."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Count, Q

from assay.core.formatting import counted
from assay.core.verdicts import Outcome, Reason
from evals.evaluator.verdict import FollowUp, Mark
from evals.insights.queue import activity, count_waiting
from evals.models import Run, StoredProbe

_NOT_PROBED = Q(marks__icontains=Mark.NOT_PROBED.value)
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
        "counterexample": _counterexample(content) if is_find else None,
    }


def _counterexample(content: Mapping[str, Any]) -> dict[str, Any]:
    # A find that an earlier release stored has no strength.
    judged = {"strength": content.get("strength"), "weakness": content.get("weakness") or None}
    return {name: content[name] for name in _OF_A_FIND} | judged


def insights_document(run: Run) -> dict[str, Any]:
    counts, job = count_waiting(run), run.insights_job
    return {
        "activity": activity(run),
        "to_explain": counts.get(FollowUp.EXPLANATION, 0),
        "to_probe": counts.get(FollowUp.PROBE, 0),
        **run.results.aggregate(
            finds=Count("pk", filter=Q(probe__outcome=StoredProbe.FOUND)),
            held=Count("pk", filter=Q(reason=Reason.RIGHT_BY_LUCK, outcome=Outcome.NEEDS_REVIEW)),
            not_probed=Count("pk", filter=_NOT_PROBED),
        ),
        "problem": (job.problem or None) if job and counts else None,
    }


def unprobed_warnings(run: Run) -> list[str]:
    if not (count := run.results.filter(_NOT_PROBED).count()):
        return []
    return [f"{counted(count, 'matching answer')} could not be probed, and may be right by luck."]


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
