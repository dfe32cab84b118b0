"""Answers a release pipeline: did this commit pass?"""

from typing import Any

from django.db.models import Q

from assay.verdicts import Outcome
from workspaces.models import Workspace

SHORTEST_ABBREVIATION = 7


def check_commit(workspace: Workspace, commit: str) -> dict[str, Any]:
    """By its latest unfiltered run. Either side may have abbreviated the commit."""
    commit = commit.lower()
    same = Q(commit__in=[commit[:size] for size in range(SHORTEST_ABBREVIATION, len(commit))])
    same |= (
        Q(commit__startswith=commit) if commit[SHORTEST_ABBREVIATION - 1 :] else Q(commit=commit)
    )
    runs = workspace.runs.filter(same).exclude(commit="")
    run = runs.filter(is_whole_suite=True).first()
    if run is None:
        detail = (
            "It has only filtered runs, which never count." if runs else "No run has tested it."
        )
    elif run.is_running:
        detail = f"Run {run.pk} has not ended."
    else:
        verb = "ended without a verdict" if run.outcome is Outcome.ERROR else run.outcome.value
        detail = f"Run {run.pk} {verb}."
    return {
        "commit": commit,
        "passed": bool(run and run.outcome is Outcome.PASSED),
        "run": run.pk if run else None,
        "detail": detail,
    }
