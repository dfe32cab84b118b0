"""How the evaluator's stored verdicts stand against people's labels."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import Any

from assay.verdicts import Outcome
from feedback.agreement import Agreement
from feedback.trust.labels import list_labels
from workspaces.models import Workspace

VERDICTS = (Outcome.PASSED, Outcome.FAILED)


@dataclass(frozen=True)
class Standing:
    overall: Agreement
    by_evaluator: dict[str, Agreement]  # "execution", or a model's name.
    without_verdict: int  # Labels on errors, which neither agree nor disagree.

    def as_json(self) -> dict[str, Any]:
        return {
            **self.overall.as_json(),
            "by_evaluator": {name: each.as_json() for name, each in self.by_evaluator.items()},
            "without_verdict": self.without_verdict,
        }


def standing_of(workspace: Workspace) -> Standing:
    rows = list_labels(workspace).values_list("result__graded_by", "result__outcome", "should_pass")
    pairs: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for graded_by, outcome, should_pass in rows:
        if outcome in VERDICTS:
            pairs[graded_by].append((outcome == Outcome.PASSED, should_pass))
    overall = Agreement.of(chain(*pairs.values()))
    return Standing(
        overall,
        by_evaluator={name: Agreement.of(pairs[name]) for name in sorted(pairs)},
        without_verdict=len(rows) - overall.size,
    )
