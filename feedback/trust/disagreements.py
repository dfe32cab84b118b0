"""The results on which the model and execution disagree, for a person to settle."""

from assay.verdicts import Outcome
from evals.evaluator.verdict import Mark
from feedback.trust.labels import list_labels
from workspaces.models import Workspace

RESULTS_SEARCHED = 25_000  # Marks have no index.
_ANSWER = ("case", "end_user", "answer_sql")


def disagreement_queue(workspace: Workspace) -> list[int]:
    """Ids of results, those that passed first, since a false pass is the worse mistake.

    An agent often repeats itself from run to run. The same query for the same case and end user
    is listed once, at its newest, and not at all once it has a label anywhere.
    """
    newest = workspace.results.order_by("-pk")
    too_old = newest.values_list("pk", flat=True)[RESULTS_SEARCHED:].first() or 0
    marked = newest.filter(pk__gt=too_old, marks__icontains=Mark.DISAGREEMENT.value)
    seen = set(list_labels(workspace).values_list(*(f"result__{name}" for name in _ANSWER)))
    passes: list[int] = []
    others: list[int] = []
    for pk, outcome, *answer in marked.values_list("pk", "outcome", *_ANSWER):
        if tuple(answer) not in seen:
            seen.add(tuple(answer))
            (passes if outcome == Outcome.PASSED else others).append(pk)
    return passes + others
